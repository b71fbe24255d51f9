"""A launch's files, as the controller sends them and takes them back."""

from __future__ import annotations

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from inspan.core.files import walk
from inspan.core.folder import LaunchFolder
from inspan.core.launcher import Exit, Process
from inspan.launch.temporal import parcels
from inspan.launch.temporal.notes import FROM_HOSTS, STREAMS, TO_HOSTS, parcel_of
from inspan.launch.temporal.protocol import Seal
from inspan.launch.temporal.store import BadBlob, Store, seal_of

_ENDS = ("exited", "timeout", "stalled", "stopped", "lost", "blocked", "unstarted")


@dataclass(frozen=True)
class Ending:
    """The label of the parcel that a host sends back."""

    exit: Exit
    offsets: dict[str, int]
    """How much of each stream went before it, in pieces."""

    @classmethod
    def read(cls, parcel: IO[bytes]) -> Ending:
        label = parcels.label_of(parcel)
        try:
            end, time, code, detail = (label["exit"][key] for key in ("end", "time", "code", "detail"))
            exit = Exit(end, float(time), None if code is None else int(code), str(detail))
            if end in _ENDS:
                return cls(exit, {stream: int(label["offsets"][stream]) for stream in STREAMS})
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        raise BadBlob("its parcel does not say how it ended")

    def lacks_pieces(self, folder: LaunchFolder) -> bool:
        return any(_size(folder.path / stream) < offset for stream, offset in self.offsets.items())

    def unpack(self, parcel: IO[bytes], folder: LaunchFolder) -> None:
        """Safe to repeat after a crash at any point."""
        if self.lacks_pieces(folder):
            raise BadBlob("a piece of what it printed is missing from the store")
        arrived = folder.path / ".arrived"
        _remove(arrived)
        arrived.mkdir()
        try:
            parcels.unpack(parcel, arrived, only=[folder.outputs.name, *STREAMS])
            for stream, offset in self.offsets.items():
                if (rest := arrived / stream).is_file() and not rest.is_symlink():
                    with rest.open("rb") as source, (folder.path / stream).open("ab") as target:
                        source.seek(target.tell() - offset)
                        shutil.copyfileobj(source, target)
            _remove(folder.outputs)
            if (outputs := LaunchFolder(arrived).outputs).is_symlink() or outputs.exists():
                outputs.rename(folder.outputs)
        finally:
            _remove(arrived)


def send(store: Store, folder: LaunchFolder, process: Process, run_workdir: Path) -> Seal:
    label = {
        "argv": list(process.argv),
        "env": dict(process.env),
        "workdir": process.workdir and str(process.workdir),
        "timeout": process.timeout,
        "stall": process.stall,
        "folder": str(folder.path),
        "run_workdir": str(run_workdir),
        "python": sys.executable,
    }
    with parcels.spool(folder.path) as parcel:
        parcels.pack(parcel, label, folder.path, [name for name, _ in walk(folder.path)])
        store.make_folder(TO_HOSTS)
        store.make_folder(FROM_HOSTS)
        store.put(parcel_of(folder.id), parcel)
        return seal_of(parcel)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
