"""Running the user's hooks from the same place in a checkout as they have in the user's.

A hook may find the project by its own path. Run where it is, it would judge, and change, the user's files.
"""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from inspan._deleting import delete
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.repository import Repository


def install(own: OwnGit, source: Path, names: Iterable[str]) -> Path:
    """Returns a folder for `core.hooksPath` that has only the hooks of those names."""
    return install_in(own.checkout.repository, own.checkout.path, source, names)


def install_in(repository: Repository, top: Path, source: Path, names: Iterable[str]) -> Path:
    """The same, for any copy of the repository's checkout."""
    placed, folder = _place(repository, top, source), top / ".git/chosen-hooks"
    delete(folder)
    folder.mkdir()
    for name in names:
        if os.access(source / name, os.X_OK):
            (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(placed / name))} "$@"\n'))
            (folder / name).chmod(0o700)
    return folder


def _place(repository: Repository, top: Path, source: Path) -> Path:
    homes = {repository.git_dir: top / ".git", repository.root: top}
    place = next((there / source.relative_to(it) for it, there in homes.items() if source.is_relative_to(it)), None)
    if place is None or not place.resolve().is_relative_to(top.resolve()):  # A worker's link may lead anywhere.
        return source
    place.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        real, copy = entry.resolve(), place / entry.name
        if os.path.lexists(copy) or not entry.exists():
            continue
        if real.is_relative_to(repository.root) and (twin := top / real.relative_to(repository.root)).exists():
            copy.symlink_to(twin)
        else:
            (shutil.copytree if entry.is_dir() else shutil.copy)(entry, copy)
    return place
