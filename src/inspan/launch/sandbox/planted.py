"""A missing file cannot be guarded without leaving litter in its place. So it is watched.

What appears there is renamed and never deleted, since the user may have made it meanwhile.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from inspan.launch.sandbox.placeholders import FILLINGS
from inspan.launch.sandbox.plan import Access, access_of, parents

_PLAIN_CONFIG = re.compile(
    rb"""(\s*(
        \[(core|user|extensions|lfs|submodule|(remote|branch|submodule)\ "[^"\\\n]*")\]
        |(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|objectformat|refstorage
          |name|email|url|fetch|tagOpt|remote|merge|active)\ =\ [^\\\n]*
    )\n)*+""",
    re.VERBOSE,
)
"""As `git init`, `clone` and `remote add` write it."""
_LONGEST_PLAIN = 2**16
_GIT_SECONDS = 30


class Planted:
    def __init__(self, watched: Iterable[str], rules: Mapping[str, Access]) -> None:
        self._rules = rules
        self._links = {path: _link(path) for path in watched}

    def set_aside(self, uncovered: Iterable[str]) -> Iterator[str]:
        """Also puts back each link that was replaced. Yields a line for each."""
        for watched, link in (dict.fromkeys(uncovered) | self._links).items():
            # A link on the way could lead to files that the launch had no right to.
            detours = (it for it in parents(watched) if os.path.islink(it) or os.path.isfile(it))
            path = min(detours, key=len, default=watched)
            if _link(path) == link if link else not os.path.lexists(path) or _is_harmless(Path(path)):
                continue
            if not link and _is_committed(Path(path), self._rules):
                continue
            danger = f"{path} appeared during the launch, and could run outside the sandbox"
            try:
                kept = _rename(path)
                if link and path == watched:
                    os.symlink(link, path)
            except OSError as error:
                yield f"{danger}; remove it ({error.strerror})"
            else:
                back = shlex.join(["mv", "-T", kept, path])
                yield f"{danger}, so it was set aside. If you made it, or once you have read it: {back}"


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


def _is_harmless(path: Path) -> bool:
    """Whoever made it: an empty folder, a new repository, or a submodule that its project's own `.git` holds."""
    with suppress(OSError, ValueError):
        if path.is_symlink():
            return False
        if path.is_dir():
            return all(map(_means_nothing, path.iterdir()))
        if path.is_file() and path.stat().st_size < _LONGEST_PLAIN:
            if path.name == ".git":
                target = os.fsdecode(path.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
                top = next((it for it in path.parent.parents if (it / ".git").exists()), None)
                return top is not None and (path.parent / target).resolve().is_relative_to(top / ".git")
            return path.match(".git/config") and bool(_PLAIN_CONFIG.fullmatch(path.read_bytes()))
    return False


def _means_nothing(entry: Path) -> bool:
    """One of git's sample hooks, or what another launch has put in a placeholder."""
    if filling := FILLINGS.get(entry.parent.name, {}).get(entry.name):
        return entry.is_file() and entry.stat().st_size == len(filling) and entry.read_bytes() == filling
    return entry.match("hooks/*.sample")
