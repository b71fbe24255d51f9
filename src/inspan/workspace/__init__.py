"""Snapshot, diff and restore of a folder, and git worktrees."""

from inspan.workspace.diff import Diff
from inspan.workspace.git import GitError
from inspan.workspace.journal import Journal
from inspan.workspace.restore import Restored
from inspan.workspace.snapshots import Snapshots

__all__ = ["Diff", "GitError", "Journal", "Restored", "Snapshots"]
