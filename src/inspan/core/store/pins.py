"""The run's copies of `Path` inputs. Each is named DIGEST-MODES; the part before the dash goes into fingerprints."""

from __future__ import annotations

import os
from pathlib import Path

from inspan._disk import sync, sync_tree
from inspan.core.model.job import Content
from inspan.core.model.values import digest
from inspan.core.store.files import content_digest, copy, walk

FOLDER = "pinned"


def name_for(path: Path, run_folder: Path) -> str:
    entries = [(name, Path(it)) for name, it in walk(path, run_folder)] if path.is_dir() else [("", path.resolve())]
    modes = {name: it.stat().st_mode for name, it in entries if it.is_file() and not it.is_symlink()}
    programs = sorted(name for name, mode in modes.items() if mode & 0o100)
    content = content_digest(path, without=run_folder)
    return f"{digest([content, programs]) if programs else content}-{digest(modes)[:8]}"


def digest_of(content: Content) -> str:
    """Of an input that, if it is a path, is pinned."""
    return content.name.partition("-")[0] if isinstance(content, Path) else content_digest(content)


def keep(path: Path, run_folder: Path) -> str:
    store = run_folder / FOLDER
    if (store / (seen := name_for(path, run_folder))).exists():
        return seen
    store.mkdir(exist_ok=True)
    draft = store / f"draft-{os.urandom(8).hex()}"
    copy(path, draft, without=run_folder)
    sync_tree(draft)
    kept = name_for(draft, run_folder)  # Of the copy: the original may have changed meanwhile.
    if not (store / kept).exists():
        draft.rename(store / kept)
    sync(store)
    return kept


def has_changed(path: Path, pinned: str, run_folder: Path) -> bool:
    if not (path.is_file() or path.is_dir()):
        return True
    # Format 1 named a copy for its content alone. It cannot be renamed: stored fingerprints hold that name.
    return pinned != (name_for(path, run_folder) if "-" in pinned else content_digest(path, without=run_folder))
