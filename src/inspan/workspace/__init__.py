"""Work done aside, snapshots of a folder, and git worktrees."""

from inspan._git import GitError
from inspan.workspace.applying import Conflict
from inspan.workspace.aside import Aside, read_only
from inspan.workspace.diff import Diff
from inspan.workspace.repository import MergeRefused, Repository
from inspan.workspace.restore import Restored
from inspan.workspace.snapshots import Snapshots, snapshots_of
from inspan.workspace.worktrees import Worktree, worktree
from inspan.workspace.writer import FolderBusy, writing

__all__ = [
    "Aside",
    "Conflict",
    "Diff",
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
