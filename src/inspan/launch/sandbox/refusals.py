"""A program that the sandbox stops reports a fault of the disk. This adds what really happened, and the flag."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.policy import Policy
from inspan.core.model.text import excerpt

_SEARCHED_CHARS = 20_000
_LINES_ABOVE = 3
"""Cargo and uv name the path some lines above the cause."""
_READ_ONLY = re.compile(r"read-only file system|\bEROFS\b", re.IGNORECASE)
_DENIED = re.compile(r"permission denied(?! \(publickey)|\bEACCES\b", re.IGNORECASE)
_FAILED_TO = re.compile(r"failed to|could not|unable to|cannot", re.IGNORECASE)
_PATH = re.compile(r"""['"`‘]([^'"`’\n]*/[^'"`’\n]*)['"`’]|(?<![^\s(=])((?:\.\.?|\.git)?/[^\s:'"`,)]+)""")


def explain(folder: LaunchFolder, workdir: Path, policy: Policy, *, failed: bool) -> None:
    """For a launch that has ended. The line goes where its reason is read from."""
    with suppress(OSError):
        has_problem = folder.problem.is_file() and not folder.problem.is_symlink()
        sources = [folder.problem] if has_problem else [folder.stdout, folder.stderr] if failed else []
        text = "\n".join(excerpt(file, _SEARCHED_CHARS) for file in sources)
        if path := _refused(text, workdir, policy):
            line = f"inspan: the sandbox probably refused {path}. To allow it, pass {_flag_for(path)}"
            with sources[-1].open("ab") as file:
                file.write(os.fsencode(f"\n{line}\n"))


def _refused(text: str, workdir: Path, policy: Policy) -> Path | None:
    lines = [line[:2000] for line in text.splitlines()]
    for number, line in enumerate(lines):
        if not ((is_read_only := _READ_ONLY.search(line)) or _DENIED.search(line)):
            continue
        above = filter(_FAILED_TO.search, lines[max(number - _LINES_ABOVE, 0) : number])
        for nearby in (line, *reversed(list(above))):
            if words := _PATH.findall(nearby):  # A shell's own path comes first.
                path = Path(os.path.normpath(workdir / "".join(words[-1])))
                is_open = any(path.is_relative_to(it) for it in policy.write)
                if path.is_relative_to(workdir) and workdir not in policy.write:  # No flag opens a read-only job.
                    return None
                if (is_read_only or not is_open) and os.access(_nearest(path), os.W_OK):
                    return path
                break
    return None


def _flag_for(path: Path) -> str:
    """The flag takes what exists, and should open no more than it must."""
    if ".git" in path.parts:
        path = Path(*path.parts[: path.parts.index(".git") + 1])
    nearest = _nearest(path)
    if nearest == path or not Path.home().is_relative_to(nearest):
        return f"--allow-write {shlex.quote(str(nearest))}"
    return f"--allow-write {shlex.quote(str(nearest / path.relative_to(nearest).parts[0]))}, once you have made that"


def _nearest(path: Path) -> Path:
    return next(it for it in (path, *path.parents) if os.path.lexists(it))
