"""Reading a file of settings. What its keys mean to a command is in `cli/settings`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from inspan._system import own_folders
from inspan.core.model.errors import BadCall

NAME = "inspan.toml"
MAX_BYTES = 2**20

_EXAMPLE = 'A line looks like this, with plain spaces and straight quotes: verify = "pytest -q"'


def users_file() -> Path:
    return own_folders().user_config_path / NAME


def on_disk(path: Path) -> bytes | None:
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises in a folder that is closed to us)
        return None
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadCall(f"cannot read {path}: {error.strerror}") from None


def parse(path: Path, data: bytes) -> dict[str, Any]:
    import tomllib

    if len(data) > MAX_BYTES:
        raise BadCall(f"{path} is over 1 MiB, the limit for a file of settings")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadCall(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise BadCall(f"{path} is not valid TOML: {error}. {_EXAMPLE}") from None


def as_flag(key: str) -> str:
    """`max_cost`, `MAX-COST` and `--max-cost` are all `max-cost`."""
    return key.strip().lower().replace("_", "-").removeprefix("--")
