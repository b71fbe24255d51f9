"""Where a store's notes are, which keys it can hold, and where inspan keeps what belongs to it."""

from __future__ import annotations

import os
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from inspan import BadCall, InspanError
from inspan.memory.checkouts import checkouts, find_project, git_folder, outermost
from inspan.memory.places import folder_id, inboxes, path_id
from inspan.runs.places import cache_folder

POLICY = "MEMORY.md"
INTENT = "keeping.json"
"""Beside the inbox, while a keep is unfinished."""
MAX_NOTE_BYTES = 4 * 2**20
MAX_KEY_CHARS = 500

_MARKERS = (".iwe", ".obsidian", ".openclerk", POLICY)


@dataclass(frozen=True)
class Layout:
    base: Path
    """The folder that holds `.iwe` or `.obsidian`."""
    root: Path
    """The folder of notes, from which keys count."""
    iwe: dict[str, Any]
    """IWE's configuration."""

    @classmethod
    def open(cls, folder: Path) -> Layout:
        folder = folder.expanduser().resolve()
        if not folder.is_dir():
            raise BadCall(f"the store {folder} is not a folder; start one with `inspan memory init --store {folder}`")
        for base in (folder, *folder.parents):
            if (config := base / ".iwe/config.toml").is_file():
                iwe, root = _read_iwe(config)
                if folder in (base, root):
                    return cls(base, root, iwe)
                break
        return cls(folder, folder, {})

    @cached_property
    def top(self) -> Path:
        return outermost(self.root)

    @cached_property
    def place(self) -> Path:
        """Where the notes are: in a repository, from the top of any checkout; else in full."""
        return self.root.relative_to(self.top) if git_folder(self.top) else self.root

    @cached_property
    def state(self) -> Path:
        """The folder of the inbox, which nothing can rebuild. It is named after the repository, or else the store."""
        git = git_folder(self.top)
        return inboxes() / (f"git-{folder_id(git)}-{path_id(self.place)}" if git else f"folder-{folder_id(self.root)}")

    @cached_property
    def cache(self) -> Path:
        """The folder of the index, which is safe to delete."""
        return cache_folder() / "memory" / path_id(self.root)

    def roots(self) -> list[Path]:
        """This store in each checkout, this one's first. They need not exist."""
        return [top / self.place for top in checkouts(self.top)]

    def at(self, root: Path) -> Layout:
        """The same store at `root`, if that is in one of its checkouts; else this."""
        return Layout.open(root) if root in self.roots()[1:] and root.is_dir() else self

    def file(self, key: str) -> Path:
        """The file of the note `key`, with links followed. It need not exist."""
        try:
            path = Path(os.path.realpath(self.root / f"{clean_key(key)}.md"))
        except UnicodeEncodeError:
            raise BadCall(f"the key {key!r} cannot be a file name in this locale; set LC_ALL=C.UTF-8") from None
        if not path.is_relative_to(self.root):
            raise BadCall(f"the key {key!r} leaves the store through a symbolic link; choose another")
        clean_key(path.relative_to(self.root).as_posix())
        return path


def find_store(start: Path) -> Path | None:
    """The nearest folder that is marked as a store, up to the top of the git checkout.

    A store that is not committed is missing from a worktree, which then uses that of another checkout.
    """
    top = find_project(start)
    folders = [each for each in (start, *start.parents) if each.is_relative_to(top) or not git_folder(top)]
    for checkout in checkouts(top):
        for folder in folders if checkout == top else (checkout / each.relative_to(top) for each in folders):
            if any((folder / marker).exists() for marker in _MARKERS):
                return folder
            if (folder / "memory" / POLICY).exists():
                return folder / "memory"
    return None


def clean_key(text: str) -> str:
    """`text` as a key: a note's path in the store, less `.md`."""
    key = text.strip()
    key = key[:-3] if key.lower().endswith(".md") else key
    parts = key.split("/")
    if any(not part or part.startswith(".") or part != part.strip() for part in parts) or key[0] in "~-":
        reason = "must be a path inside the store with no empty or hidden part, such as 'db/ports'"
    elif any(char in "\\<>" or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in key):
        reason = "may hold no backslash, angle bracket or control character"
    elif any(part.lower().endswith(".md") for part in parts):
        reason = "may have `.md` only once, at its end"
    elif len(key) > MAX_KEY_CHARS or any(len(part.encode()) > 240 for part in parts):
        reason = f"is over {MAX_KEY_CHARS} characters, or has a part of over 240 bytes"
    elif f"{key}.md".lower() == POLICY.lower():
        reason = "is the store's policy, which only you may edit"
    else:
        return key
    raise BadCall(f"the key {text!r:.100} {reason}")


def read_note(path: Path) -> bytes:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_NOTE_BYTES:
            raise OSError(0, f"over the limit of {MAX_NOTE_BYTES // 2**20} MiB for a note", str(path))
        return file.read()


def with_line_feeds(text: str) -> str:
    """CR ends a line only in a file with no LF. Elsewhere it is pasted output, and git and grep count no line."""
    return text if "\n" in text else text.replace("\r", "\n")


def _read_iwe(config: Path) -> tuple[dict[str, Any], Path]:
    import tomllib

    try:
        iwe = tomllib.loads(config.read_text(encoding="utf-8-sig"))
        return iwe, (config.parent.parent / iwe.get("library", {}).get("path", "")).resolve()
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InspanError(f"{config} cannot be read as IWE's configuration ({error}); correct it") from None
