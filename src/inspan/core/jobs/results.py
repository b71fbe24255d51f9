"""A job's last launch as the `Result` that a workflow sees."""

from __future__ import annotations

import json
import re
from pathlib import Path
from types import MappingProxyType
from typing import Any

from inspan.core.jobs.history import History
from inspan.core.model.errors import Reject
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import session_before
from inspan.core.model.result import Result
from inspan.core.model.values import from_json
from inspan.core.store import outputs

MAX_VALUE_BYTES = 32 * 2**20
_FENCED = re.compile(r"^```[^\n`]*\n(.*?)^```[ \t\r]*$", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"[{\[]")
_MAX_OPENINGS = 200


def result_of(history: History, run_folder: Path) -> Result:
    """Raises `Reject` if its message does not fit the job's type."""
    job, launch = history.job, history.launches[-1]
    message: str | Path = launch.message or ""
    files = {}
    if launch.sealed:
        folder = LaunchFolder.of(run_folder, launch.id)
        files = outputs.files_of(folder, launch.sealed)
        if long := outputs.message_file(launch.sealed):
            message = folder.path / long
    value = None if job.returns is None else _value(message, job.returns)
    return Result(
        launch.id, value, MappingProxyType(files), launch.usage, launch.worker, history.workdir, launch.ended or 0,
        launch.denied, MappingProxyType(launch.notes), history.heard, message, job.prompt, session_before(job),
        launch.native,
    )  # fmt: skip


def _value(message: str | Path, kind: Any) -> Any:
    if isinstance(message, Path):
        if message.stat().st_size > MAX_VALUE_BYTES:
            raise Reject(f"the final message is over {MAX_VALUE_BYTES // 2**20} MiB; give a shorter one")
        message = message.read_bytes().decode(errors="replace")
    message = message.strip().removeprefix("\ufeff")
    try:
        return from_json(message, kind)
    except ValueError as error:
        misfit = error
    try:
        if len(found := _FENCED.findall(message)) == 1 or len(found := _set_apart(message)) == 1:
            return from_json(found[0].strip(), kind)
    except ValueError as error:
        misfit = error
    raise Reject(f"the final message must be JSON that fits the schema, and nothing else: {misfit}")


def _set_apart(message: str) -> list[str]:
    """The objects and lists that end a line, and begin one or follow a sentence; or else the last line."""
    found: list[str] = []
    end, decode = 0, json.JSONDecoder().raw_decode
    for _ in range(_MAX_OPENINGS):
        if not (opening := _OPENING.search(message, end)):
            return list(dict.fromkeys(found)) or ([] if end else message.splitlines()[-1:])
        try:
            end = decode(message, opening.start())[1]
        except json.JSONDecodeError as error:
            end = max(error.pos, opening.end())  # What lies inside a broken value is no value.
            continue
        except (RecursionError, ValueError):
            break
        before = message[: opening.start()].rstrip(" \t`")[-1:]
        if before in ("", "\n", ":", ".", "!") and message[end:].lstrip(" \t\r`.")[:1] in ("", "\n"):
            found.append(message[opening.start() : end])
    return []
