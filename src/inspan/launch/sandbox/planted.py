"""A name that does not exist cannot be guarded without leaving litter in its place. So it is watched.

What appears there is renamed and never deleted, since the user may have made it meanwhile.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count

from inspan.launch.sandbox.plan import parents


class Planted:
    def __init__(self, watched: Iterable[str]) -> None:
        self._links = {path: _link(path) for path in watched}

    def set_aside(self) -> Iterator[str]:
        """Also puts back each link that was replaced. Yields a line for each."""
        for watched, link in self._links.items():
            # A link on the way could lead to files that the launch had no right to.
            detours = (it for it in parents(watched) if os.path.islink(it) or os.path.isfile(it))
            path = min(detours, key=len, default=watched)
            if _link(path) == link if link else not _holds_something(path):
                continue
            try:
                kept = _rename(path)
                if link and path == watched:
                    os.symlink(link, path)
            except OSError as error:
                yield f"inspan: {path} could run outside the sandbox; remove it ({error.strerror})\n"
            else:
                yield f"inspan: {path} could run outside the sandbox, so it is now {kept}\n"


def _rename(path: str) -> str:
    names = (f"{path}.planted{number or ''}" for number in count())
    kept = next(name for name in names if not os.path.lexists(name))
    if not os.access(folder := os.path.dirname(path), os.W_OK):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)
    with suppress(FileNotFoundError):
        os.rename(path, kept)
    return kept


def _link(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


def _holds_something(path: str) -> bool:
    try:
        return os.path.islink(path) or bool(os.listdir(path))
    except OSError:
        return os.path.lexists(path)
