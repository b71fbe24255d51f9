"""Snapshot, diff and restore of a folder, and git worktrees."""

from inspan.workspace.git import GitError

__all__ = ["GitError"]
