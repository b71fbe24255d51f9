"""Folders for tests to work on, and a way to compare them that owes nothing to the code under test."""

import os
import subprocess
from pathlib import Path


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True).stdout


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def state(folder):
    """Every path's mode and bytes."""
    found = {}
    for directory, subdirectories, files in os.walk(folder):
        for path in (Path(directory, name) for name in subdirectories + files):
            content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(folder))] = (path.lstat().st_mode, content)
    return found
