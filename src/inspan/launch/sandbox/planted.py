"""A name that does not exist cannot be guarded without leaving litter in its place. So it is watched."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


class Planted:
    def __init__(self, watched: Iterable[str], folder: Path) -> None:
        self._links = {path: _link(path) for path in map(Path, watched)}
        self._aside = folder / "planted"

    def set_aside(self) -> str:
        """Move what has appeared to the launch's folder, and put back each link. Returns a line for each."""
        lines = []
        for number, (path, link) in enumerate(self._links.items(), 1):
            if _link(path) == link if link else not _holds_something(path):
                continue
            kept = self._aside / f"{number}-{path.name}"
            try:
                self._aside.mkdir(exist_ok=True)
                with suppress(FileNotFoundError):
                    _move(path, kept)
                if link:
                    path.symlink_to(link)
            except OSError as error:
                lines.append(f"inspan: {path} could run outside the sandbox; remove it ({error.strerror})\n")
            else:
                lines.append(f"inspan: {path} could run outside the sandbox, so it was moved to {kept}\n")
        return "".join(lines)


def _move(path: Path, kept: Path) -> None:
    # First within its folder: that is atomic, and works whatever it holds.
    inert = path.rename(path.with_name(f"{path.name}.{os.urandom(4).hex()}.planted"))
    shutil.move(inert, kept)


def _link(path: Path) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


def _holds_something(path: Path) -> bool:
    try:
        return path.is_symlink() or bool(os.listdir(path))
    except OSError as error:
        return not isinstance(error, FileNotFoundError) and os.path.lexists(path)
