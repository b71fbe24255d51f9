"""A plan's rules in the making. Of two for one path, the later holds."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from inspan.launch.sandbox.plan import LONGEST_JUDGED, UNSEEN, WRITABLE, Access, access_of, parents


class Rules:
    def __init__(self, workdir: Path) -> None:
        self.by_path: dict[str, Access] = {}
        self.watched: set[str] = set()
        self.judged: set[str] = set()
        self.placeholders: list[str] = []
        self._real = {"": ""}
        self._workdir = self.real(workdir)
        self._opened: set[str] = set()

    def real(self, path: str | Path) -> str:
        """`realpath`, which would take most of a plan's time if it did not remember each folder."""
        if (path := str(path)) not in self._real:
            folder, _, name = path.rpartition("/")
            is_plain = path.startswith("/") and name not in ("", ".", "..") and not os.path.islink(path)
            self._real[path] = f"{self.real(folder).rstrip('/')}/{name}" if is_plain else os.path.realpath(path)
        return self._real[path]

    def access(self, path: str) -> Access:
        return access_of(path, self.by_path)

    def is_unseen(self, path: str) -> bool:
        return self.access(path) in UNSEEN

    def is_writable(self, path: str) -> bool:
        return self.access(path) in WRITABLE

    def hide(self, paths: Iterable[str], access: Access = "hidden") -> None:
        self.by_path |= {self.real(path): access for path in paths if os.access(path, os.F_OK)}

    def hide_if_only_readable(self, paths: Iterable[str]) -> None:
        self.hide([it for it in map(self.real, paths) if it not in self.by_path and self.access(it) == "read"])

    def show(self, paths: Iterable[str]) -> None:
        """Never by way of a link, which an earlier launch may have pointed at a key."""
        for path in paths:
            if self.is_unseen(path) and self.real(path) == path and os.access(path, os.F_OK):
                self.by_path.setdefault(path, "read")

    def allow(self, paths: Iterable[Path], access: Access) -> None:
        for path in paths:
            real = self.real(path)
            # An earlier launch may have made a link that leads out of the work directory.
            if self._workdir not in parents(os.path.abspath(path)) or self._workdir in (real, *parents(real)):
                self.by_path[real] = access
                self._opened |= {real} if access == "write" else set()

    def guard(self, paths: Iterable[str]) -> None:
        """Keep them as they are, unless they were allowed by name."""
        for path in paths:
            if (real := self.real(path)) in self._opened:
                continue
            folder, _, name = path.rpartition("/")
            place, exists = f"{self.real(folder)}/{name}", os.access(path, os.F_OK)
            if (place != real or not exists) and self.is_writable(place) and not os.path.isfile(folder):
                self.watched.add(place)
            if exists and self.is_writable(real):
                self.by_path[real] = "read"

    def judge(self, files: Iterable[str]) -> None:
        """Unless they were allowed by name, or are too long to be settings."""
        for folder, name in map(os.path.split, files):
            path = f"{self.real(folder)}/{name}"
            is_readable = os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) < LONGEST_JUDGED
            if (is_readable or not os.path.exists(path)) and os.path.isdir(folder) and path not in self._opened:
                self.judged.add(path)

    def reserve(self, folders: Iterable[str]) -> None:
        """Keep them as they are, even if that is missing."""
        for path in folders:
            if path not in self._opened and not (os.path.islink(path) or os.path.isfile(path)):
                self.watched.discard(path)
                self.placeholders.append(path)
                self.by_path[path] = "read"

    def hold_missing(self) -> None:
        """Give each missing name a rule. That fixes the folders above it too, so not where a clone may yet go."""
        for path in [it for it in self.watched if not os.path.lexists(it)]:
            if os.path.isdir(folder := os.path.dirname(path)) and os.listdir(folder):
                self.watched.remove(path)
                self.by_path[path] = "read"

    def needed(self) -> dict[str, Access]:
        """Less those that hide what is hidden already."""
        return {
            path: access
            for path, access in self.by_path.items()
            if not (access == "hidden" and self.is_unseen(os.path.dirname(path)))
        }
