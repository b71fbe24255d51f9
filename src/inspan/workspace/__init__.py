"""Snapshot, diff and restore of a folder, and git worktrees."""

from inspan.workspace.diff import Diff
from inspan.workspace.edits import Edits, read_only, snapshots_of
from inspan.workspace.git import GitError
from inspan.workspace.restore import Restored
from inspan.workspace.snapshots import Snapshots
from inspan.workspace.writer import FolderBusy, writing

__all__ = ["Diff", "Edits", "FolderBusy", "GitError", "Restored", "Snapshots", "read_only", "snapshots_of", "writing"]
