"""Snapshot, diff and restore of a folder, and git worktrees."""

from inspan.workspace.diff import Diff
from inspan.workspace.edits import Edits, read_only, snapshots_of
from inspan.workspace.git import GitError
from inspan.workspace.repository import MergeRefused, Repository
from inspan.workspace.restore import Restored
from inspan.workspace.snapshots import Snapshots
from inspan.workspace.worktrees import Worktree, worktree
from inspan.workspace.writer import FolderBusy, writing

__all__ = [
    "Diff",
    "Edits",
    "FolderBusy",
    "GitError",
    "MergeRefused",
    "Repository",
    "Restored",
    "Snapshots",
    "Worktree",
    "read_only",
    "snapshots_of",
    "worktree",
    "writing",
]
