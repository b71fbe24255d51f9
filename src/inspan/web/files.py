"""Files that workers wrote. Links are never followed, and nothing is served as anything but text or a bitmap."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from starlette.responses import FileResponse

from inspan import BadCall
from inspan._secrets import start_of

MAX_LISTED = 200
PREVIEW_BYTES = 100_000
_PAST_THE_CUT = 4000

# No SVG: it can hold scripts and links.
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


@dataclass(frozen=True)
class File:
    name: str
    path: Path

    @classmethod
    def inside(cls, folder: Path, name: str) -> File | None:
        """None unless that is a regular file under `folder`, with no link and no `..` on the way."""
        path = folder / name
        plain = "\0" not in name and path.is_relative_to(folder) and os.path.realpath(path) == str(path)
        return cls(name, path) if plain and os.path.isfile(path) else None  # noqa: PTH113 (the name may be overlong)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @property
    def image_type(self) -> str | None:
        kind = _IMAGES.get(self.path.suffix.lower())
        return kind and f"image/{kind}"

    @property
    def is_cut(self) -> bool:
        return self.size > PREVIEW_BYTES

    def preview(self) -> str | None:
        """The start of its text. None for a binary file."""
        with self.path.open("rb") as file:
            data, more = file.read(PREVIEW_BYTES), file.read(_PAST_THE_CUT)
        text = data.decode("utf-8-sig", errors="replace")
        return None if "\0" in text else start_of(text + more.decode(errors="replace"), len(text))


def listed(folder: Path, part: str) -> list[File]:
    """The first `MAX_LISTED` files in `folder/part`, and one more if there are more."""
    return list(islice(filter(None, (File.inside(folder, name) for name in _names(folder, part))), MAX_LISTED + 1))


def response(folder: Path, name: str) -> FileResponse:
    if (file := File.inside(folder, name)) is None:
        raise BadCall(f"there is no file {name!r:.200} here. A link is never followed")
    kind = file.image_type or ("application/octet-stream" if file.preview() is None else "text/plain")
    return FileResponse(
        file.path,
        media_type=kind,
        filename=file.path.name.encode(errors="replace").decode(),
        content_disposition_type="inline",
        headers={"content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox"},
    )


def _names(folder: Path, part: str) -> Iterator[str]:
    for parent, folders, names in () if (folder / part).is_symlink() else os.walk(folder / part):
        folders.sort()
        yield from (str(Path(parent, name).relative_to(folder)) for name in sorted(names))
