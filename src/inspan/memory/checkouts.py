"""The checkouts of one git repository. This reads git's files: the program need not be there, and is slow to start."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from inspan.memory.places import folder_id, inboxes, locked


def find_project(start: Path) -> Path:
    """The top of the git checkout that holds `start`; else `start`."""
    return next((folder for folder in (start, *start.parents) if git_folder(folder)), start)


def outermost(start: Path) -> Path:
    """As `find_project`, but out of any submodule, of which each worktree has a repository of its own."""
    top = find_project(start)
    if (git := git_folder(top)) and "modules" in git.parts and (top / ".git").is_file():
        above = outermost(top.parent)
        return above if git.is_relative_to(git_folder(above) or top) else top
    return top


def git_folder(top: Path) -> Path | None:
    """What the checkout `top` shares with its worktrees. An empty `.git`, as Codex's sandbox leaves, is none."""
    git = top / ".git"
    if pointer := _text(git):
        git = top / pointer.removeprefix("gitdir: ")
        git /= _text(git / "commondir")
    return git.resolve() if os.path.isfile(git / "HEAD") else None  # noqa: PTH113 (false where access is denied)


def checkouts(top: Path) -> list[Path]:
    """`top`, the main checkout and every worktree, also those that were seen once and have been removed since."""
    if not (git := git_folder(top)):
        return [top]
    record = inboxes() / f"git-{folder_id(git)}" / "worktrees"
    seen = set(map(Path, _text(record).splitlines()))
    linked = {(file.parent / _text(file)).resolve().parent for file in git.glob("worktrees/*/gitdir")}
    if linked - seen:
        with suppress(OSError), locked(record.parent), record.open("ab") as file:
            file.writelines(bytes(path) + b"\n" for path in linked - seen)
    # A copy of a repository lists the original's worktrees, and another project may have taken a removed one's place.
    ours = [path for path in sorted(linked | seen) if git_folder(path) == git or not os.path.exists(path)]  # noqa: PTH110
    return list(dict.fromkeys([top, *[git.parent] * (git.name == ".git"), *ours]))


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()).rstrip("\r\n")
    except OSError:
        return ""
