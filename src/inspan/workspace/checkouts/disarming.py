"""A worker may write to the git folders in its checkout, and git obeys what it finds there.

So before git is run on one outside the sandbox, it loses all that could name a program, or lead out of the folder.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from inspan._deleting import delete
from inspan.workspace.checkouts.files import FOR_COMMANDS

Setting = tuple[str, str]

_OBEYED = ("hooks", "commondir", "config.worktree")
_ONLY_READ = ("objects", FOR_COMMANDS)


def disarm(git_dir: Path, config: bytes) -> None:
    """Leave its commits, refs and index, under the settings `config`."""
    if git_dir.is_symlink() or not git_dir.is_dir():
        delete(git_dir)
        return
    git_dir.chmod(0o700)
    for parent, folders, files in os.walk(git_dir):
        for entry in (Path(parent, name) for name in (*folders, *files)):
            if entry.is_symlink():
                entry.unlink()
            elif entry.is_dir():
                entry.chmod(0o700)  # Git can go through a folder that cannot be listed.
        if parent == str(git_dir):
            folders[:] = [name for name in folders if name not in _ONLY_READ]
    for name in _OBEYED:
        delete(git_dir / name)
    (git_dir / "hooks").mkdir()
    with suppress(OSError):
        if (git_dir / "config").is_file() and (git_dir / "config").read_bytes() == config:
            return
    delete(git_dir / "config")
    (git_dir / "config").write_bytes(config)


def config_of(settings: Iterable[Setting]) -> str:
    return "".join(map(_entry, settings))


def _entry(setting: Setting) -> str:
    key, value = setting
    heading, _, name = key.rpartition(".")
    section, has_subsection, subsection = heading.partition(".")
    return f"[{section}{f' {_quoted(subsection)}' if has_subsection else ''}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
