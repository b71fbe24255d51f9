"""Digests and copies of files and folders."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from inspan.core.model.job import Content
from inspan.core.model.text import storable
from inspan.core.model.values import digest


def content_digest(content: Content, *, without: Path | None = None) -> str:
    """Text, bytes and a file digest alike when their bytes are the same."""
    if not isinstance(content, Path):
        return hashlib.sha256(_encoded(content)).hexdigest()
    if not content.is_dir():
        with content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return digest({name: _entry_digest(entry) for name, entry in walk(content, without)})


def lay_out(contents: Mapping[str, Content], folder: Path, *, without: Path | None = None) -> None:
    for name, content in contents.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            copy(content, target, without=without)
        else:
            target.write_bytes(_encoded(content))


def copy(source: Path, target: Path, *, without: Path | None = None) -> None:
    """Copy a file, or a folder's files, folders and links. `without` keeps a run from copying itself."""
    if not source.is_dir():
        shutil.copy(source, target)
        return
    target.mkdir()
    for name, entry in walk(source, without):
        if entry.is_dir(follow_symlinks=False):
            (target / name).mkdir()
        else:
            shutil.copy(entry, target / name, follow_symlinks=False)


def walk(root: Path, without: Path | None = None) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every file, folder and link below `root`, parents first. Links are not followed; devices and pipes are left."""
    folders = [(str(root.resolve() if without else root), "")]
    while folders:
        folder, prefix = folders.pop()
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                if without and entry.path == str(without):
                    continue
                folders.append((entry.path, f"{prefix}{entry.name}/"))
            elif not (entry.is_symlink() or entry.is_file()):
                continue
            yield prefix + entry.name, entry


def _entry_digest(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"link {Path(entry).readlink()}"
    return "folder" if entry.is_dir() else content_digest(Path(entry))


def _encoded(content: str | bytes) -> bytes:
    return storable(content).encode() if isinstance(content, str) else content
