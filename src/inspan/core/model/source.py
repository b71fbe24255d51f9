"""What a launch names in place of a directory that its host does not have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Submodule:
    name: str
    """Its path in the checkout."""
    git_dir: Path
    commit: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """A checkout of a commit. Its launcher makes another like it, and writes what is changed there into `path`."""

    path: Path
    root: Path
    """The top of the user's own checkout."""
    git_dir: Path
    commit: str
    files: str
    """The tree of its files as they are now, with any uncommitted work."""
    branch: str
    heads: Mapping[str, str]
    """The commits of its `branch`, its `HEAD`, each `stash@{N}` from the newest, and each `refs/heads/` made there."""
    base: str
    anchor: str
    """An ancestor of `commit` that other launches are likely to share, so that a host is sent it only once."""
    refs: Mapping[str, str] = field(default_factory=dict)
    """Those that the checkout is to have besides its branch."""
    submodules: Sequence[Submodule] = ()
    """Those that are checked out, at any depth."""
    author: Mapping[str, str] = field(default_factory=dict)
    """Git's `user.name` and `user.email`, for commits that are made there."""
    setup: str | None = None
    """A command that prepares a new checkout of `commit`."""
    setup_timeout: float | None = None
    setup_may_fail: bool = False
    copy: Sequence[str] = ()
    """Untracked files below `root` that the checkout is to have. They may be secrets: a launcher needs leave."""
    to_judge: bool = False
    """Only changes to tracked files come back, and no other kind of launch has had the checkout."""
