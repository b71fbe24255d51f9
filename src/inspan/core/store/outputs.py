"""Collecting what a launch left, and noticing if it changes afterwards."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from inspan._disk import sync
from inspan.core.model.errors import Reject
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.text import excerpt, storable
from inspan.core.store.files import content_digest, copy, walk

MAX_FILES = 100_000
MESSAGE_IN_LEDGER = 2**16
"""A longer final message stays in a file."""
_OUT = "out/"


def message_of(folder: LaunchFolder, text: str | None) -> str:
    """The final message, cut to what the ledger holds. With no `text`, it is all of stdout."""
    return excerpt(folder.stdout, MESSAGE_IN_LEDGER) if text is None else text[:MESSAGE_IN_LEDGER]


def keep_if_long(folder: LaunchFolder, text: str | None) -> str | None:
    """The name of the file that holds the final message, if the ledger cannot."""
    if text is None:
        return "stdout" if folder.stdout.is_file() and folder.stdout.stat().st_size > MESSAGE_IN_LEDGER else None
    if len(text) <= MESSAGE_IN_LEDGER:
        return None
    (folder.path / "message").write_bytes(storable(text).encode())
    return "message"


def is_empty(folder: LaunchFolder) -> bool:
    try:
        return not os.listdir(folder.outputs) and not folder.outputs.is_symlink()  # noqa: PTH208
    except OSError:
        return False


def carry_over(source: LaunchFolder | None, folder: LaunchFolder, *, shared: bool = False) -> None:
    """Make `out/`, with what `source` has in its own. A `shared` one is that very folder, until `take_own`."""
    if not source or not source.outputs.is_dir() or source.outputs.is_symlink():
        folder.outputs.mkdir()
        return
    if shared:
        folder.outputs.symlink_to(os.path.relpath(source.outputs, folder.path))
    else:
        copy(source.outputs, folder.outputs)
    folder.problem.unlink(missing_ok=True)


def take_own(folder: LaunchFolder) -> None:
    """Replace a shared `out/` with a copy. After a crash at any point, it can be called again."""
    draft = folder.path / "out.tmp"
    if folder.outputs.is_symlink():
        shutil.rmtree(draft, ignore_errors=True)
        copy(folder.outputs, draft)
        folder.outputs.unlink()
    if draft.exists():
        draft.rename(folder.outputs)


def seal(folder: LaunchFolder, message: str | None) -> dict[str, str]:
    """Sync and digest the regular files in `out/`, and the file that holds a long `message`."""
    try:
        names = [*([message] if message else []), *(_OUT + name for name in _regular_files(folder.outputs))]
        sealed = {name: content_digest(folder.path / name) for name in names}
    except PermissionError as error:
        raise Reject(f"{error.filename} cannot be read; leave your outputs readable") from None
    paths = [folder.path / name for name in names]
    for path in (*paths, *{path.parent for path in paths}, folder.path, folder.path.parent):
        sync(path, last=path == folder.path.parent)
    return sealed


def files_of(folder: LaunchFolder, sealed: Mapping[str, str]) -> dict[str, Path]:
    return {name.removeprefix(_OUT): folder.path / name for name in sealed if name.startswith(_OUT)}


def message_file(sealed: Mapping[str, str]) -> str | None:
    return next((name for name in sealed if not name.startswith(_OUT)), None)


def first_changed(folder: LaunchFolder, sealed: Mapping[str, str]) -> Path | None:
    for name, expected in sealed.items():
        path = folder.path / name
        if not path.is_file() or content_digest(path) != expected:
            return path
    return None


def _regular_files(outputs: Path) -> list[str]:
    if outputs.is_symlink():
        raise Reject("the output folder was replaced by a link; write real files in it")
    entries = list(islice(walk(outputs), MAX_FILES + 1)) if outputs.is_dir() else []
    if len(entries) > MAX_FILES:
        raise Reject(f"the output folder holds over {MAX_FILES:,} files; leave fewer, or one archive")
    names = []
    for name, entry in entries:
        if entry.is_symlink():
            if not Path(os.path.realpath(entry)).is_relative_to(outputs.resolve()):
                raise Reject(f"{name} is a link out of the output folder; write a real file in its place")
        elif entry.is_file():
            if entry.stat().st_nlink > 1:
                _unshare(Path(entry))
            names.append(name)
    return sorted(names)


def _unshare(path: Path) -> None:
    """Turn a hard link into a copy, so that a later edit through its other name cannot reach the result."""
    draft = path.with_name(f".{os.urandom(8).hex()}")
    shutil.copy(path, draft)
    draft.replace(path)
