"""Tasks from Markdown files."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from inspan import BadCall
from inspan.backlog import front_matter
from inspan.backlog.tasks import Task
from inspan.lane.planning.plan import tidy
from inspan.lane.spec import MAX_TEXT_CHARS

_SUFFIXES = (".md", ".markdown")


def listed(paths: Iterable[Path]) -> Iterator[Path]:
    """A folder gives its Markdown files, with 2 before 10, but none that is hidden or in a folder below it."""
    for path in (Path(os.path.abspath(it)) for it in paths):  # noqa: PTH100 (a link is named by its own stem)
        if path.is_dir():
            yield from sorted((it for it in path.iterdir() if _is_listed(it) and not it.is_dir()), key=_natural)
        elif not path.exists():
            raise BadCall(f"there is no {path}; name Markdown files, one for each task, or a folder of them")
        elif path.suffix.lower() in _SUFFIXES:
            yield path
        else:
            raise BadCall(f"{path} is not a Markdown file; a task's file ends in .md")


class TaskFiles:
    """The next call reads them again, so a builder that changed them would be setting, or dropping, tasks."""

    def __init__(self, tasks: Iterable[Task], top: Path) -> None:
        self._top = top.resolve()
        self._tasks = {Path(task.file): task for task in tasks if task.file}
        self._folders = {file.parent for file, task in self._tasks.items() if task.with_its_folder}

    def reserved(self, path: str, *, own: Task) -> str | None:
        """A builder may tick off its own task, or move it away."""
        file = self._top / path
        if file in self._tasks:
            return None if str(file) == own.file else "another task of the backlog; put it back as it was"
        if file.parent in self._folders and _is_listed(file):
            return "each Markdown file in this folder is a task of the backlog; put notes in the output folder"
        return None


def read(file: Path, top: Path, ceilings: front_matter.Ceilings, warn: Callable[[str], None]) -> Task:
    """`top` is that of the repository."""
    try:
        name = _name(file)
        own, text = front_matter.split(tidy(_text(file, top)))
        text = f"{own.pop('title', '')}\n\n{text}".strip()
        if not text:
            raise ValueError("it does not say what to do; write the task in it, or take it away")
        after = [*dict.fromkeys(map(_named, own.pop("after", ())))]
        own = ceilings.applied(own, lambda text: warn(f"{file}: {text}"))
    except ValueError as error:
        raise BadCall(f"{file}: {error}") from None
    return Task(name=name, text=text, after=after, own=own, file=str(file))


def _is_listed(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")


def _text(file: Path, top: Path) -> str:
    real = Path(os.path.realpath(file))
    # A link may have come with a clone, and a task's text goes to a model and into a pull request.
    if not (real.is_relative_to(file.parent.resolve()) or (real.is_relative_to(top) and real.suffix in _SUFFIXES)):
        raise ValueError(f"it is a link to {real}; if you mean that file, name it")
    if not real.is_file():
        raise ValueError("it is not a regular file, or a link to one; take it away")
    try:
        with real.open(encoding="utf-8-sig") as opened:
            text = opened.read(MAX_TEXT_CHARS + 1)
    except OSError as error:
        raise ValueError(f"it cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_TEXT_CHARS:
        raise ValueError(f"a task can have {MAX_TEXT_CHARS:,} characters; put the rest in the repository")
    return text


def _name(file: Path) -> str:
    name = _named(file.name)
    if name.startswith(".") or name != name.strip() or not name.isprintable():
        raise ValueError("a task's name is printable, with no dot at its start nor space at its ends; rename the file")
    return name


def _named(text: str) -> str:
    """The same name, with or without the suffix, and however a system composes its accents."""
    stem, dot, suffix = unicodedata.normalize("NFC", text).rpartition(".")
    return stem if f".{suffix.lower()}" in _SUFFIXES and dot else stem + dot + suffix


def _natural(file: Path) -> list[object]:
    parts = re.split(r"([0-9]+)", file.stem.casefold())
    return [[int(part) if place % 2 else part for place, part in enumerate(parts)], file.name]
