"""Removing what workers leave, who may have taken any permission off it."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from inspan.core.store.files import walk


def clear(room: Path) -> None:
    shutil.rmtree(room, ignore_errors=True)
    with suppress(OSError):
        for _, entry in walk(room):
            open_up(Path(entry))
        shutil.rmtree(room)


def open_up(path: Path) -> None:
    needed = 0o700 if path.is_dir() else 0o400
    if not path.is_symlink() and (mode := path.stat().st_mode) & needed != needed:
        path.chmod(mode | needed)
