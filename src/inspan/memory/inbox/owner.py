"""The store that an inbox last served, and how to know it again."""

from __future__ import annotations

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inspan._disk import replacing
from inspan.memory.checkouts import git_folder
from inspan.memory.layout import Layout
from inspan.memory.places import folder_id

_FILE = "owner.json"
_TRAITS = 50


class Owner(NamedTuple):
    path: str
    folder: str
    """Its `folder_id`."""
    inode: int
    first_commit: str
    """What a new clone shares with it."""
    files: list[str]
    """What a restored backup shares with it: the names and times of some files."""
    has_heir: bool = False
    version: int = 1

    @classmethod
    def read(cls, inbox: Path) -> Owner | None:
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((inbox / _FILE).read_bytes()))
        return None

    def write(self, inbox: Path) -> None:
        with replacing(inbox / _FILE) as stream:
            stream.write(json.dumps(self._asdict()).encode())

    def is_gone(self, inbox: Path) -> bool:
        there = Layout(Path(self.path), Path(self.path), {})
        return there.state != inbox or not any(map(os.path.isdir, there.roots()))

    def lives_on_in(self, layout: Layout) -> bool:
        """Whether that is a backup or a clone of it in its place, or itself after a move with no time of birth."""
        root = main_root(layout)
        if self.path != str(root):
            return self.inode == root.stat().st_ino and self._shares_a_file_with(root)
        if self.has_heir:
            return False
        return self._shares_a_file_with(root) or "" != self.first_commit == _first_commit(layout)

    def _shares_a_file_with(self, root: Path) -> bool:
        return not set(self.files).isdisjoint(_files(root, 1))


def sign(layout: Layout) -> None:
    root, known = main_root(layout), Owner.read(layout.state)
    if not root.is_dir():  # As after a change of branch, which must not cost a reader its proposals.
        return
    first_commit = (known and known.first_commit) or _first_commit(layout)
    files = _files(root, 1) + _files(root, 10**9)  # Some archives keep only whole seconds.
    if (owner := Owner(str(root), folder_id(root), root.stat().st_ino, first_commit, files)) != known:
        owner.write(layout.state)


def main_root(layout: Layout) -> Path:
    """The store in the main checkout, if that has it: other worktrees come and go."""
    git = git_folder(layout.top)
    return root if git and git.name == ".git" and (root := git.parent / layout.place).is_dir() else layout.root


def _files(root: Path, nanoseconds: int) -> list[str]:
    found = []
    for file in sorted(root.iterdir())[:_TRAITS]:
        with suppress(FileNotFoundError):
            found.append(f"{file.lstat().st_mtime_ns // nanoseconds * nanoseconds} {file.name}")
    return found


def _first_commit(layout: Layout) -> str:
    with suppress(OSError):
        if git := git_folder(layout.top):
            command = ["git", f"--git-dir={git}", "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"]
            return subprocess.run(command, capture_output=True, check=False).stdout.decode().strip()
    return ""
