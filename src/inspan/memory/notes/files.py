"""The note files of a store, less those that IWE, OpenClerk or Obsidian would pass over."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from inspan.memory.layout import POLICY, Layout

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Listing:
    """`walk` enters no ignored folder, but lists ignored files: asking `ignores` of each is slow, so callers choose."""

    def __init__(self, layout: Layout) -> None:
        self.files: dict[str, os.stat_result] = {}
        self.attachments: list[str] = []
        self.warnings: list[str] = []
        self.rules = ""
        """The text of every ignore rule: while it is the same, so is each answer of `ignores`."""
        self._root = layout.root
        self._gitignores: dict[str, GitIgnoreSpec] = {}
        self._filters = self._obsidian_filters(layout.base / ".obsidian/app.json")
        for folder in reversed(layout.root.parents):
            if folder.is_relative_to(layout.base):
                self._read_gitignore(f"{folder}/")

    def walk(self) -> None:
        pending = [""]
        while pending:
            folder_path = pending.pop()
            try:
                pending += self._scan(folder_path)
            except OSError as error:
                self.warnings.append(f"{folder_path or '.'}: {error.strerror}")
        self.files.pop(POLICY, None)

    def ignores(self, path: str) -> bool:
        if any(pattern.search(path) for pattern in self._filters):
            return True
        whole = folder = f"{self._root}/{path}"
        while self._gitignores and (folder := folder.rpartition("/")[0]):
            if (spec := self._gitignores.get(f"{folder}/")) and len(whole) > len(folder) + 1:
                ignored = spec.check_file(whole[len(folder) + 1 :]).include
                if ignored is not None:
                    return ignored
        return False

    def would_ignore(self, path: str) -> bool:
        """`ignores` without a walk, for a file that need not exist."""
        folders = [path[: slash.end()] for slash in re.finditer("/", path)]
        for folder in ("", *folders):
            self._read_gitignore(f"{self._root}/{folder}")
        return any(map(self.ignores, (*folders, path)))

    def _scan(self, folder: str) -> list[str]:
        self._read_gitignore(f"{self._root}/{folder}")
        subfolders = []
        with os.scandir(f"{self._root}/{folder}") as entries:
            for entry in entries:
                path = folder + entry.name
                if entry.name.startswith("."):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    subfolders.append(f"{path}/")
                elif not path.endswith(".md"):
                    self.attachments.append(path)
                elif not path.isascii() and path.encode(errors="replace").decode() != path:
                    self.warnings.append(f"{path!a}: the name is not UTF-8")
                elif entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(self._root):
                    self.warnings.append(f"{path}: a symbolic link that leaves the store is not followed")
                elif stat := _regular(entry):
                    self.files[path] = stat
        return [path for path in subfolders if not self.ignores(path)]

    def _read_gitignore(self, folder: str) -> None:
        if os.access(file := Path(folder, ".gitignore"), os.R_OK) and file.is_file():
            from pathspec import GitIgnoreSpec

            text = file.read_text(encoding="utf-8-sig", errors="replace")
            self.rules += f"{folder!a}\n{text}\n"
            try:
                self._gitignores[folder] = GitIgnoreSpec.from_lines(text.splitlines())
            except (ValueError, re.error) as error:
                self.warnings.append(f"{file}: not applied: {error}")

    def _obsidian_filters(self, settings: Path) -> list[re.Pattern[str]]:
        if not settings.is_file():
            return []
        try:
            filters = json.loads(settings.read_bytes()).get("userIgnoreFilters") or []
            self.rules += ascii(filters)
            return [re.compile(f[1:-1] if re.fullmatch("/.+/", f) else f"^{re.escape(f)}") for f in filters if f]
        except (OSError, ValueError, TypeError, AttributeError, re.error) as error:
            self.warnings.append(f".obsidian/app.json: its ignore filters are not applied: {error}")
            return []


def _regular(entry: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return entry.stat() if entry.is_file() else None
    except OSError:  # Deleted since it was listed, or a loop of links.
        return None
