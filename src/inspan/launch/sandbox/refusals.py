"""A program that the sandbox stops reports a fault of the disk. This says what really happened, and names the flag."""

from __future__ import annotations

import mmap
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from inspan.launch.sandbox.plan import UNSEEN, Access, access_of

_READ_ONLY = ("ead-only file system", "EROFS")
_DENIED = ("ermission denied", "EACCES", "peration not permitted", "EPERM")
_ABSENT = ("o such file", "ENOENT")
_MOST_COMPLAINTS = 50
_NEARBY_BYTES = 1500
_LINES_ABOVE = 3
"""Cargo and uv name the path some lines above the cause, which they indent."""
_FAILED_TO = re.compile(r"failed to|could not|unable to|cannot", re.IGNORECASE)
_PATH = re.compile(r"""['"`‘]([^'"`’\n]*/[^'"`’\n]*)['"`’]|(?<![^\s(="])((?:\.\.?|\.git)?/[^\s:'"`,)]+)""")


def explain(said: Iterable[Path], rules: Mapping[str, Access], workdir: Path, *, failed: bool) -> str | None:
    """An agent exits 0 whatever became of its commands, so a refused write is looked for after any ending."""
    for file in said:
        for words in (*_READ_ONLY, *_DENIED, *(_ABSENT if failed else ())):
            for named in islice(_paths_near(words, file), _MOST_COMPLAINTS):
                path = Path(os.path.normpath(workdir / named))
                if flag := _flag_for(path, words, rules, workdir):
                    return f"the sandbox probably refused {path}. To allow it, pass {flag}"
    return None


def _paths_near(words: str, file: Path) -> Iterator[str]:
    with (
        suppress(OSError, ValueError),  # An empty file cannot be mapped.
        open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened,
        mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as stream,
    ):
        at = len(stream)
        while (at := stream.rfind(words.encode(), 0, at)) >= 0:
            *above, start = _lines(stream[max(at - _NEARBY_BYTES, 0) : at])
            line = start + _lines(stream[at : at + _NEARBY_BYTES])[0]
            introduced_by = reversed(above[-_LINES_ABOVE:]) if line.startswith(" ") else ()
            nearby = (line, *filter(_FAILED_TO.search, introduced_by))
            if paths := next(filter(None, map(_PATH.findall, nearby)), None):
                yield "".join(paths[-1])  # A shell's own path comes first.


def _lines(data: bytes) -> list[str]:
    """An agent's stream holds its commands' output as JSON strings."""
    return [it.replace('\\"', '"') for it in re.split(r'\n|\\n|(?<!\\)"(?:: ?"|, ?"|[}\]])', os.fsdecode(data))]


def _flag_for(path: Path, words: str, rules: Mapping[str, Access], workdir: Path) -> str | None:
    access = access_of(os.path.realpath(path), rules)
    if access in UNSEEN and words not in _READ_ONLY and os.path.exists(path):
        return f"--allow-read {shlex.quote(str(path))}"
    is_read_job = path.is_relative_to(workdir) and access_of(os.path.realpath(workdir), rules) != "write"
    if words in _ABSENT or access == "write" or is_read_job:  # No flag opens a read-only job.
        return None
    # The flag takes what exists, and should open no more than it must.
    if ".git" in path.parts:
        path = Path(*path.parts[: path.parts.index(".git") + 1])
    nearest = next(it for it in (path, *path.parents) if os.path.lexists(it))
    if not os.access(nearest, os.W_OK):
        return None
    if nearest == path or not Path.home().is_relative_to(nearest):
        return f"--allow-write {shlex.quote(str(nearest))}"
    return f"--allow-write {shlex.quote(str(nearest / path.relative_to(nearest).parts[0]))}, once you have made that"
