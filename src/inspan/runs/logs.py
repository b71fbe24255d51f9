"""What a stored launch did, as events or as the bytes that it printed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from inspan.core.budget import Usage
from inspan.core.folder import LaunchFolder
from inspan.core.records import Launch
from inspan.core.stream import Follower, Tail
from inspan.core.worker import Event, Report, Stream
from inspan.runs.workers import find_worker


class LaunchLog:
    """Follows one launch in bounded memory: each call gives what is new since the last."""

    def __init__(self, run_folder: Path, launch: Launch) -> None:
        folder = LaunchFolder.of(run_folder, launch.id)
        worker = find_worker(launch.worker)
        reader = worker and worker.reader(launch.fork)
        self._follower = Follower(folder, reader if reader and reader.streams else _LineReader())
        self._tails = {"stdout": Tail(folder.stdout), "stderr": Tail(folder.stderr)}

    def events(self, *, ended: bool = True) -> Iterator[Event]:
        """Pass `ended=False` for a live launch, so that a half-written line waits for its end."""
        for batch in self._follower.read(ended=ended):
            yield from batch

    def raw(self, stream: Stream) -> Iterator[bytes]:
        return self._tails[stream].chunks()


class _LineReader:
    """For a worker with no event stream: a line of stdout is a message, and one of stderr a notice."""

    streams: Sequence[Stream] = ("stdout", "stderr")
    done = False
    usage = Usage()

    def feed(self, line: bytes, stream: Stream) -> Iterable[Event]:
        return [Event("message" if stream == "stdout" else "notice", line.decode(errors="replace").rstrip("\r"))]

    def report(self, code: int | None) -> Report:
        raise NotImplementedError("a log judges nothing")
