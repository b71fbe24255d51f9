"""The archive that a host sends back: how the launch ended, its `out/`, and the rest of its streams."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from inspan.core.model.folder import LaunchFolder
from inspan.core.seams.launcher import Exit
from inspan.launch.temporal import archives
from inspan.launch.temporal.blob_names import STREAMS
from inspan.launch.temporal.packs import CHANGES, OBJECT_ID
from inspan.launch.temporal.store import BadBlob

_ENDS = ("exited", "timeout", "stalled", "stopped", "lost", "blocked", "unprepared", "unstarted")


@dataclass(frozen=True)
class Ending:
    """The archive's label."""

    exit: Exit
    offsets: dict[str, int]
    """How much of each stream went before it, in pieces."""
    tree: str | None = None
    """The files that it left in its checkout. The archive has those that are new."""
    heads: dict[str, str] | None = None
    """As a `Source` has them, if it moved any."""

    @classmethod
    def read(cls, archive: IO[bytes]) -> Ending:
        label = archives.label_of(archive)
        try:
            end, time, code, detail = (label["exit"][key] for key in ("end", "time", "code", "detail"))
            warnings = tuple(map(str, label["exit"].get("warnings", ())))
            exit = Exit(end, float(time), None if code is None else int(code), str(detail), warnings=warnings)
            tree, heads = label.get("tree"), label.get("heads")
            ids = [heads["branch"], heads["HEAD"], *heads.values()] if heads else []
            if end in _ENDS and all(re.fullmatch(OBJECT_ID, it) for it in ([] if tree is None else [tree, *ids])):
                return cls(exit, {stream: int(label["offsets"][stream]) for stream in STREAMS}, tree, heads)
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        raise BadBlob("its archive does not say how it ended")

    def lacks_pieces(self, folder: LaunchFolder) -> bool:
        return any(_size(folder.path / stream) < offset for stream, offset in self.offsets.items())

    def unpack(self, archive: IO[bytes], folder: LaunchFolder) -> None:
        """Safe to repeat after a crash at any point."""
        if self.lacks_pieces(folder):
            raise BadBlob("a piece of what it printed is missing from the store")
        arrived = folder.path / ".arrived"
        _remove(arrived)
        arrived.mkdir()
        try:
            archives.unpack(archive, arrived, only=[folder.outputs.name, CHANGES, *STREAMS])
            for stream, offset in self.offsets.items():
                if (rest := arrived / stream).is_file() and not rest.is_symlink():
                    with rest.open("rb") as source, (folder.path / stream).open("ab") as target:
                        source.seek(target.tell() - offset)
                        shutil.copyfileobj(source, target)
            if self.tree:
                if (changes := arrived / CHANGES).is_symlink() or not changes.is_file():
                    raise BadBlob("its archive lacks the changes to its checkout")
                changes.rename(folder.path / CHANGES)
            _remove(folder.outputs)
            if (outputs := LaunchFolder(arrived).outputs).is_symlink() or outputs.exists():
                outputs.rename(folder.outputs)
        finally:
            _remove(arrived)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
