"""What a stored launch did, as events or as the bytes that it printed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.worker import Event, Reader, Report, Stream
from inspan.core.seams import readable
from inspan.core.seams.stream import MAX_LINE_BYTES, Follower, Lines, Tail
from inspan.runs.settings import opened
from inspan.runs.workers import find_worker

_KINDS: dict[Stream, Literal["message", "notice"]] = {"stdout": "message", "stderr": "notice"}


@dataclass(frozen=True)
class Page:
    """The events of whole lines, from byte `start` up to byte `end` of a stream that has `size` bytes."""

    events: list[Event]
    start: int
    end: int
    size: int


class LaunchLog:
    """Follows one launch in bounded memory: each call gives what is new since the last."""

    def __init__(self, run_folder: Path, job: str, launch_id: str) -> None:
        with opened(run_folder) as (ledger, _):
            launch = next((it for it in ledger.outlines(job) if it.id == launch_id), None)
        if launch is None:
            raise BadCall(f"job {job!r} has no launch {launch_id!r} any more")
        self._folder = folder = LaunchFolder.of(run_folder, launch.id)
        self._worker = find_worker(launch.worker)
        self._fork = launch.fork
        self._is_by_hand = bool(launch.by_hand)
        self._follower = Follower(folder, reader := self._new_reader())
        self._lines = {stream: Lines() for stream in reader.streams} if isinstance(reader, _LineReader) else {}
        self._has_begun = False
        self._readable: Tail | None = None
        self._tails = {"stdout": Tail(folder.stdout), "stderr": Tail(folder.stderr)}

    def events(self, *, ended: bool = True) -> Iterator[Event]:
        """Pass `ended=False` for a live launch, so that a half-written line waits for its end."""
        for batch in self._follower.read(ended=ended):
            yield from batch

    @property
    def may_write(self) -> bool:
        """Whether the worker may be changing files, as of the lines read so far."""
        return self._is_by_hand or self._follower.may_write

    def may_have_written(self) -> bool:
        """In place of `events`: whether `may_write` has held at any time since the last call."""
        self._follower.has_acted = self.may_write
        if self._is_by_hand or self._lines:
            return True
        kinds = {event.kind for event in self.events(ended=False)}
        return self._follower.has_acted or bool(kinds & {"tool_call", "tool_result"})

    def text(self, *, ended: bool = True) -> Iterator[str]:
        """In place of `events`: the same as `readable.as_lines` says, in blocks of whole lines, and far sooner."""
        if not self._has_begun and (file := readable.file_of(self._folder)).is_file():
            self._readable = Tail(file)
        self._has_begun = True
        if self._readable:
            lines = Lines()
            blocks = (b"\n".join([*lines.feed(data), b""]) for data in self._readable.chunks())
            return (block.decode(errors="replace") for block in blocks)
        if self._lines:
            return self._plain_text(ended)
        return map(readable.as_lines, self._follower.read(ended=ended))

    def _plain_text(self, ended: bool) -> Iterator[str]:
        """As `_LineReader` has it, with no object made for each line."""

        def labelled(label: str, lines: list[bytes]) -> str:
            text = b"\n".join(lines).decode(errors="replace")
            return label + text.replace("\n", f"\n{label}") + "\n" if lines else ""

        for stream, lines in self._lines.items():
            label = f"{_KINDS[stream]}: "
            yield from (labelled(label, lines.feed(data)) for data in self.raw(stream))
            yield labelled(label, lines.flush() if ended else [])

    def raw(self, stream: Stream) -> Iterator[bytes]:
        return self._tails[stream].chunks()

    def page(self, stream: Stream, start: int | None, length: int, *, ended: bool = True) -> Page:
        """About `length` bytes, from the line that holds byte `start`; with None, the last. Follows nothing."""
        path = self._folder.path / stream
        if not path.is_file() or path.resolve() != path:  # A worker can swap it for a link.
            return Page([], 0, 0, 0)
        with path.open("rb") as file:
            size = path.stat().st_size
            wanted = max(size - length, 0) if start is None else min(max(start, 0), size)
            start = file.seek(_line_start(file, wanted))
            data = file.read(min(wanted + length, size) - start)
            if not data.endswith(b"\n"):
                data += file.readline(MAX_LINE_BYTES)
        reader = self._new_reader() if stream == "stdout" else _LineReader()
        # Half an event cannot be read. Half a line of text can, and a progress bar never writes more.
        if not (ended or isinstance(reader, _LineReader)) and len(data) - data.rfind(b"\n") <= MAX_LINE_BYTES:
            data = data[: data.rfind(b"\n") + 1]
        lines = data.removesuffix(b"\n").split(b"\n") if data else []
        end = start + len(data)
        return Page([event for line in lines for event in reader.feed(line, stream)], start, end, max(size, end))

    def _new_reader(self) -> Reader:
        reader = self._worker and self._worker.reader(self._fork)
        return reader if reader and reader.streams else _LineReader()


def _line_start(file: BinaryIO, offset: int) -> int:
    """Where the line that holds that byte begins. In a line too long to read, the byte itself."""
    position = offset
    while position > 0:
        if offset - position >= MAX_LINE_BYTES:
            return offset
        step = min(2**16, position)
        position = file.seek(position - step)
        if (newline := file.read(step).rfind(b"\n")) >= 0:
            return position + newline + 1
    return 0


class _LineReader:
    """For a worker with no event stream: a line of stdout is a message, and one of stderr a notice."""

    streams: Sequence[Stream] = ("stdout", "stderr")
    done = False
    usage = Usage()

    def feed(self, line: bytes, stream: Stream) -> Iterable[Event]:
        return [Event(_KINDS[stream], line.decode(errors="replace").rstrip("\r"))]

    def report(self, code: int | None) -> Report:
        raise NotImplementedError("a log judges nothing")
