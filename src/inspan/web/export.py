"""A run as one HTML file that loads nothing, runs no script, and has its secrets masked."""

from __future__ import annotations

import hashlib
import time
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from markupsafe import Markup

from inspan import runs
from inspan._secrets import masked, masked_json
from inspan.core.model.worker import Stream
from inspan.runs.logs import LaunchLog
from inspan.web import files
from inspan.web.decisions import shown_files
from inspan.web.files import File
from inspan.web.launches import PAGE_BYTES, joined
from inspan.web.overview import overview
from inspan.web.rendering import STATIC, STYLESHEETS, render
from inspan.web.timeline import lay_out

OPENING = r"(?s)\s*<!doctype html>.*? · inspan report</title>"
"""By this, an earlier report is told from a file of the user's."""
MAX_JOBS = 10_000
MAX_LAUNCHES = 500
MAX_LAUNCH_BYTES = 20 * 2**20
_MAX_IMAGE_BYTES = 2 * 2**20
_MAX_FILES = 20
_TAILS: dict[Stream, int] = {"stdout": PAGE_BYTES, "stderr": 2**15}


class _MaskedFile(File):
    def preview(self) -> str | None:
        text = super().preview()
        return text and masked(text)


def report(run: runs.StoredRun) -> bytes:
    plain = overview(run)
    jobs = plain["run"]["jobs"]
    launches = [it | {"job": job["name"], "rank": _rank(job, it)} for job in jobs for it in job["launches"]]
    context = masked_json(plain)
    context["attached"] = dict(zip(context["attached"], _masked(context["attached"].values()), strict=True))
    status = context["run"]
    details = dict(_details(run, launches))
    style = "".join((STATIC / name).read_text("utf-8") for name in STYLESHEETS)
    return render(
        "report.html",
        style=Markup(style),
        style_digest=_base64(hashlib.sha256(style.encode()).digest()),
        timeline=lay_out(status, status["jobs"][:MAX_JOBS], controlled=context["controlled"]),
        decisions=[(masked_json(it), _masked(shown_files(it)[:_MAX_FILES])) for it in plain["run"]["decisions"]],
        details={launch["id"]: details[launch["id"]] for launch in launches if launch["id"] in details},
        launch_count=len(launches),
        data_url=_data_url,
        written=time.time(),
        **context,
    )


def _rank(job: Mapping[str, Any], launch: Mapping[str, Any]) -> tuple[bool, bool, bool, bool]:
    """First the launch that ended each job which is not accepted, the failed before the rest. Last, the accepted."""
    is_history = launch is not job["launches"][-1]
    return launch["outcome"] == "accepted", job["state"] == "accepted", is_history, job["state"] != "failed"


def _details(run: runs.StoredRun, launches: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """As many launches as fit."""
    room = MAX_LAUNCH_BYTES
    for launch in sorted(launches, key=lambda launch: launch["rank"])[:MAX_LAUNCHES]:
        folder, log = Path(launch["dir"]), LaunchLog(run.folder, launch["job"], launch["id"])
        streams = {name: log.page(name, None, length, ended=bool(launch["ended"])) for name, length in _TAILS.items()}
        prompt, outputs = File.inside(folder, "prompt.md"), files.listed(folder, "out")
        shown = [*filter(None, [prompt]), *outputs[:_MAX_FILES]]
        room -= sum(min(it.end - it.start, 2 * PAGE_BYTES) for it in streams.values()) + sum(map(_weight, shown))
        if room < 0:
            return
        said = [
            (name, part.start > 0, [replace(it, text=masked(it.text)) for it in joined(part.events)])
            for name, part in streams.items()
        ]
        detail = {"launch": masked_json(launch), "files": _masked(shown), "streams": said}
        yield launch["id"], detail | {"more_files": len(outputs) > _MAX_FILES}


def _masked(shown: Iterable[File]) -> list[File]:
    return [_MaskedFile(masked(file.name), file.path) for file in shown]


def _weight(file: File) -> int:
    return min(file.size, _MAX_IMAGE_BYTES if file.image_type else files.PREVIEW_BYTES)


def _data_url(file: File) -> str | None:
    if file.size > _MAX_IMAGE_BYTES:
        return None
    return f"data:{file.image_type};base64,{_base64(file.path.read_bytes())}"


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
