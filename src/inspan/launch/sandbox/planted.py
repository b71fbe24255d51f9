"""What no rule can guard is watched: a missing file, a link, and under Landlock a file in a writable folder.

What appears there is renamed and never deleted, since the user may have made it meanwhile.
"""

from __future__ import annotations

import glob
import os
import shlex
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from inspan.launch.sandbox.orders import orders_in
from inspan.launch.sandbox.plan import LONGEST_JUDGED, Access, Plan, access_of, parents

_GIT_SECONDS = 30


class _Content(NamedTuple):
    data: bytes
    mode: int


class Planted:
    def __init__(self, plan: Plan) -> None:
        self._rules = plan["rules"]
        self._fillings = plan["fillings"]
        self._links = {path: _link(path) for path in (*plan["watched"], *plan["judged"])}
        self._before = {path: _content(path) for path in plan["judged"]}

    def set_aside(self, uncovered: Iterable[str]) -> Iterator[str]:
        """Also puts back each link that was replaced. Yields a line for each."""
        for watched, link in (dict.fromkeys(uncovered) | self._links).items():
            # A link on the way could lead to files that the launch had no right to.
            detours = (it for it in parents(watched) if os.path.islink(it) or os.path.isfile(it))
            path = min(detours, key=len, default=watched)
            if _link(path) == link if link else not os.path.lexists(path) or _is_harmless(Path(path), self._fillings):
                continue
            if not link and _is_committed(Path(path), self._rules):
                continue
            before = self._before.get(path)
            if not link and path in self._before and _gives_no_new_order(Path(path), before):
                if not before:
                    yield f"{path} appeared during the launch. It can run nothing outside the sandbox, so it stays"
                continue
            event = "changed" if before else "appeared"
            danger = f"{path} {event} during the launch, and could run outside the sandbox"
            try:
                kept = _rename(path)
                if link and path == watched:
                    os.symlink(link, path)
                elif before:
                    _restore(path, before)
            except OSError as error:
                yield f"{danger}; remove it ({error.strerror})"
            else:
                back = shlex.join(["mv", *["-T"] * (sys.platform == "linux"), kept, path])
                yield f"{danger}, so it was set aside. If you made it, or once you have read it: {back}"


def _rename(path: str) -> str:
    names = (f"{path}.planted{number or ''}" for number in count())
    kept = next(name for name in names if not os.path.lexists(name))
    if not os.access(folder := os.path.dirname(path), os.W_OK):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)
    with suppress(FileNotFoundError):
        os.rename(path, kept)
    return kept


def _restore(path: str, content: _Content) -> None:
    """Unless another launch has set that aside since this one began."""
    if content not in map(_content, glob.iglob(f"{glob.escape(path)}.planted*")):
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, content.mode), "wb") as file:
            file.write(content.data)


def _content(path: str | Path) -> _Content | None:
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if stat.S_ISREG(mode := os.fstat(file.fileno()).st_mode):
            return _Content(file.read(LONGEST_JUDGED), stat.S_IMODE(mode))
    return None


def _gives_no_new_order(path: Path, before: _Content | None) -> bool:
    if (now := _content(path)) is None or len(now.data) == LONGEST_JUDGED:
        return False
    return now == before or orders_in(path, now.data) <= (orders_in(path, before.data) if before else set())


def _link(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


def _is_committed(path: Path, rules: Mapping[str, Access]) -> bool:
    """Whether it came with a pull or a change of branch. Only a repository that the launch could not write can say."""
    repository = next((it / ".git" for it in path.parents if os.path.lexists(it / ".git")), None)
    git = shutil.which("git", path=os.defpath)  # The launch may have written a folder on PATH.
    if not (git and repository) or access_of(str(repository), rules) != "read":
        return False

    def is_as_in_head(file: Path) -> bool:
        if file.is_symlink() or not file.is_file():
            return file.is_dir() and not file.is_symlink() and all(map(is_as_in_head, file.iterdir()))
        argv = [git, f"--git-dir={repository}", "cat-file", "blob", f"HEAD:{file.relative_to(repository.parent)}"]
        blob = subprocess.run(argv, input=b"", capture_output=True, env={}, timeout=_GIT_SECONDS, check=True).stdout
        return file.stat().st_size == len(blob) and file.read_bytes() == blob

    with suppress(OSError, RecursionError, subprocess.SubprocessError):
        return is_as_in_head(path)
    return False


def _is_harmless(path: Path, fillings: Mapping[str, str]) -> bool:
    """Whoever made it: an empty folder, a new repository, or a submodule that its project's own `.git` holds."""
    with suppress(OSError, ValueError):
        if path.is_symlink():
            return False
        if path.is_dir():
            return all(_means_nothing(entry, fillings) for entry in path.iterdir())
        if path.name == ".git" and (pointer := _content(path)):
            target = os.fsdecode(pointer.data).removeprefix("gitdir: ").rstrip("\n")
            top = next((it for it in path.parent.parents if (it / ".git").exists()), None)
            return top is not None and (path.parent / target).resolve().is_relative_to(top / ".git")
        return path.match(".git/config") and _gives_no_new_order(path, None)
    return False


def _means_nothing(entry: Path, fillings: Mapping[str, str]) -> bool:
    """One of git's sample hooks, or what another launch has put in a placeholder."""
    if filling := fillings.get(f"{entry.parent.name}/{entry.name}"):
        return (content := _content(entry)) is not None and content.data == filling.encode()
    return entry.match("hooks/*.sample")
