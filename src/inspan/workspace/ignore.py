"""Ignore rules as they stood at the first snapshot.

Git itself applies them, to a skeleton of the folder that holds nothing but copies of the rules.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from inspan._git import git
from inspan.workspace.objects import Objects

_NOT_A_REPOSITORY = 128
# A repository's own configuration can name a program for git to run here.
_NO_MONITOR = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.fsmonitor", "GIT_CONFIG_VALUE_0": "false"}


@dataclass
class IgnoreRules:
    """Paths are relative to the folder, and a directory's ends in a slash."""

    prefix: str = ""
    """Where the folder lies in the repository around it."""
    patterns: dict[str, str] = field(default_factory=dict)
    """The rules of each directory, by its path with `prefix`."""
    tracked: list[str] = field(default_factory=list)
    """Files that a repository tracks although a rule matches them, and their directories."""

    @classmethod
    def around(cls, folder: Path) -> IgnoreRules:
        """The rules that reach `folder` from above, if it lies inside a repository that does not ignore it."""
        prefix = _ask(folder, "rev-parse", "--show-prefix").removesuffix("\n")
        if not prefix or _ask(folder, "check-ignore", "--no-index", folder):
            return cls()
        rules = cls(prefix)
        parts = Path(prefix).parts
        top = folder.parents[len(parts) - 1]
        rules._add("", *_repository_excludes(top))
        for depth in range(len(parts)):
            rules._add("".join(f"{part}/" for part in parts[:depth]), top.joinpath(*parts[:depth], ".gitignore"))
        rules._add_tracked(folder, "")
        return rules

    def learn(self, folder: Path, directory: str, names: Collection[str]) -> None:
        """Copy the rules of one directory, which holds `names`."""
        if ".git" in names:
            self._add(self.prefix + directory, *_repository_excludes(folder / directory))
            self._add_tracked(folder, directory)
        if ".gitignore" in names:
            self._add(self.prefix + directory, folder / directory / ".gitignore")

    def ignored(self, objects: Objects, paths: Collection[str]) -> set[str]:
        if not (paths and self.patterns):
            return set()
        # Git misreads a trailing slash, so it must find each directory. "./" keeps a leading colon literal.
        asked = {os.fsencode(f"./{self.prefix}{path.removesuffix('/')}"): path for path in paths}
        with tempfile.TemporaryDirectory(prefix="inspan-") as name:
            skeleton = Path(name)
            for directory, text in self.patterns.items():
                (skeleton / directory).mkdir(parents=True, exist_ok=True)
                (skeleton / directory / ".gitignore").write_bytes(os.fsencode(text))
            for directory in (path for path in paths if path.endswith("/")):
                with suppress(FileExistsError, NotADirectoryError):
                    (skeleton / self.prefix / directory).mkdir(parents=True)
            command = ("check-ignore", "--no-index", "--stdin", "-z")
            matched = objects.git(*command, stdin=b"\0".join(asked), ok=(0, 1), GIT_WORK_TREE=skeleton)
        return {asked[path] for path in matched.split(b"\0") if path}.difference(self.tracked)

    def _add(self, directory: str, *files: Path) -> None:
        for file in files:
            with suppress(OSError):
                if file.is_file():
                    text = os.fsdecode(file.read_bytes()).removeprefix("\ufeff")
                    self.patterns[directory] = f"{self.patterns.get(directory, '')}{text}\n"

    def _add_tracked(self, folder: Path, directory: str) -> None:
        listed = _ask(folder / directory, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        files = [directory + path for path in listed.split("\0") if path]
        self.tracked += [*files, *{f"{parent}/" for file in files for parent in Path(file).parents[:-1]}]


def _repository_excludes(top: Path) -> list[Path]:
    """The user's and the repository's own exclude files, the weaker first."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    users = _ask(top, "config", "--path", "core.excludesFile").removesuffix("\n") or default
    return [top / users, top / _ask(top, "rev-parse", "--git-path", "info/exclude").removesuffix("\n")]


def _ask(cwd: Path, *args: str | Path) -> str:
    """What a read-only git command says about the user's repository. Nothing, if there is none."""
    return os.fsdecode(git(*args, cwd=cwd, env=_NO_MONITOR, ok=(0, 1, _NOT_A_REPOSITORY)).stdout)
