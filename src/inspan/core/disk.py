"""Making files survive a power cut. The keeper uses this too, so it imports nothing of inspan."""

from __future__ import annotations

import os
from pathlib import Path


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_tree(root: Path) -> None:
    """Sync a file, or a folder with the files and folders in it that can be read."""
    for path in (*root.rglob("*"), root):
        if (path.is_file() or path.is_dir()) and not path.is_symlink() and os.access(path, os.R_OK):
            sync(path)
