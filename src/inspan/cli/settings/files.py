"""Finding and reading the two files."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from inspan.core.model.errors import BadCall
from inspan.runs.places import top_of
from inspan.runs.settings_file import NAME, as_flag, on_disk, parse, users_file
from inspan.runs.spending.daily_limit import DAILY_COST, daily_limit

PYPROJECT = "pyproject.toml"

Reader: TypeAlias = Callable[[Path], bytes | None]
"""The content of a file, or None if there is none."""

_OUR_TABLE = re.compile(rb"""\btool[\s\].="'{]+inspan\b(?!-)""", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    file: Path
    header: tuple[str, ...]
    """The names that lead to it in the file."""
    entries: dict[str, Any]

    def __str__(self) -> str:
        return f"[{'.'.join(self.header)}] of {self.file}" if self.header else str(self.file)

    def spelt_as_flags(self) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for written, value in self.entries.items():
            if (key := as_flag(written)) in entries:
                raise BadCall(f"{self} sets `{key}` twice; keep one")
            entries[key] = value
        return entries

    def inner(self, name: str, entries: object) -> Table:
        if not isinstance(entries, dict):
            raise BadCall(f"`{name}` in {self} must be a table")
        return Table(self.file, (*self.header, name), entries)


@dataclass(frozen=True)
class Project:
    folder: Path
    """Where its file is, or would be. Relative paths start here."""
    top: Path
    """The top of its git checkout; outside one, the same as `folder`."""
    table: Table | None

    def path_from_top(self, path: str) -> str:
        return os.path.normpath(self.folder.relative_to(self.top) / path)

    def run_from_top(self, command: str) -> str:
        """A lane runs its commands at the top of a checkout."""
        return command if self.folder == self.top else f"cd ./{shlex.quote(self.path_from_top(''))} || exit; {command}"


def find_project(start: Path, read: Reader = on_disk) -> Project:
    """The nearest settings from `start` up to the top of its checkout."""
    top = top_of(start)
    for folder in (start, *start.parents[: len(start.parts) - len(top.parts)]):
        tables = [table for table in (_whole(folder / NAME, read), _of_pyproject(folder / PYPROJECT, read)) if table]
        if len(tables) > 1:
            raise BadCall(f"both {tables[0]} and {tables[1]} hold settings; keep them in one")
        if tables:
            return Project(folder, top, tables[0])
    return Project(top, top, None)


def users_tables(start: Path) -> tuple[list[Table], list[Table]]:
    """What the user's file sets everywhere, and its sections for the folders that hold `start`, outermost first."""
    if not (whole := _whole(users_file(), on_disk)):
        return [], []
    entries = whole.spelt_as_flags()
    daily_limit(whole.file)  # Refuses a bad one.
    entries.pop(DAILY_COST, None)
    sections = sorted(_sections(whole.inner("project", entries.pop("project", {}))), key=lambda each: each[0])
    return [replace(whole, entries=entries)], [table for folder, table in sections if start.is_relative_to(folder)]


def _whole(path: Path, read: Reader) -> Table | None:
    return None if (data := read(path)) is None else Table(path, (), parse(path, data))


def _of_pyproject(path: Path, read: Reader) -> Table | None:
    """One that does not speak of inspan is not parsed, so its mistakes stop nothing."""
    data = read(path) or b""
    if not _OUR_TABLE.search(data):
        return None
    whole = Table(path, (), parse(path, data))
    tools = whole.inner("tool", whole.spelt_as_flags().get("tool", {}))
    return next((tools.inner(name, it) for name, it in tools.entries.items() if name.lower() == "inspan"), None)


def _sections(projects: Table) -> Iterator[tuple[Path, Table]]:
    for name, entries in projects.entries.items():
        folder = os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)
        if not folder.startswith("/") or "\0" in folder:
            raise BadCall(f'`{name}` in {projects} is not a folder\'s whole path, as in [project."~/code/app"]')
        yield Path(os.path.realpath(folder)), projects.inner(f'"{name}"', entries)
