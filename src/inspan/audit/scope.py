"""Which files an audit covers, and how they are shared among its readers."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from inspan import BadCall

PART_FILES = 40
PART_BYTES = 200_000
"""About 50,000 tokens, which leaves a reader room to follow calls into other files."""
MAX_PARTS = 1000
MAX_FILE_BYTES = 16 * 2**20


def inside(folder: Path, paths: Iterable[str | Path]) -> list[str]:
    """`paths`, relative to `folder`. With none, the whole folder."""
    if isinstance(paths, str | Path):
        raise BadCall(f"the paths to audit must be a list, such as [{str(paths)!r}]")
    names = []
    for given in paths:
        path = Path(os.path.realpath(folder / given))
        if not path.is_relative_to(folder):
            raise BadCall(f"{given} is outside the workspace {folder}; name its project with --workspace")
        names.append(str(path.relative_to(folder)))
    return list(dict.fromkeys(names)) or ["."]


def split(folder: Path, files: Collection[str], paths: Sequence[str]) -> list[list[str]]:
    """The text files under `paths`, in parts that keep neighbours together."""
    sizes: dict[str, int] = {}
    for path in paths:
        under = (file for file in files if path in (".", file) or file.startswith(f"{path}/"))
        found = {file: size for file in under if (size := _text_size(folder / file)) is not None}
        if not found:
            why = "is ignored, binary or an empty folder" if (folder / path).exists() else "does not exist"
            raise BadCall(f"nothing to audit: {folder / path} {why}")
        sizes |= found
    parts: list[list[str]] = []
    room = 0
    for file, size in sorted(sizes.items()):
        if not parts or size > room or len(parts[-1]) == PART_FILES:
            parts.append([])
            room = PART_BYTES
        parts[-1].append(file)
        room -= size
    if len(parts) > MAX_PARTS:
        raise BadCall(f"that scope needs {len(parts):,} readers, and the limit is {MAX_PARTS:,}; name fewer paths")
    return parts


def _text_size(path: Path) -> int | None:
    if path.is_symlink() or not os.access(path, os.R_OK) or (size := path.stat().st_size) > MAX_FILE_BYTES:
        return None
    with path.open("rb") as file:
        return None if b"\0" in file.read(8000) else size
