"""Reading a launch's output as it grows, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.worker import Event, Reader, Stream

MAX_LINE_BYTES = 32 * 2**20
_CHUNK_BYTES = 2**18


class Lines:
    """Splits bytes on the newline byte alone, and drops any line over `MAX_LINE_BYTES`."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._dropping = False

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines:
            self._extend(lines[0])
            lines[:1] = self.flush()
        self._extend(rest)
        return [line for line in lines if 0 < len(line) <= MAX_LINE_BYTES]

    def flush(self) -> list[bytes]:
        """The line so far, as if it had ended."""
        line = bytes(self._partial)
        self._partial.clear()
        self._dropping = False
        return [line] if line else []

    def _extend(self, data: bytes) -> None:
        self._dropping |= len(self._partial) + len(data) > MAX_LINE_BYTES
        if self._dropping:
            self._partial.clear()
        else:
            self._partial += data


class Tail:
    """A file that may not exist yet. It is open only while it is read, so a thousand of them hold no descriptor."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def chunks(self) -> Iterator[bytes]:
        """What the file has gained since the last call."""
        size = self._path.stat().st_size if self._path.is_file() and not self._path.is_symlink() else 0
        while self._offset < size:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                data = file.read(_CHUNK_BYTES)
            if not data:
                return
            self._offset += len(data)
            yield data


class Follower:
    """Feeds a launch's streams to its reader."""

    def __init__(self, folder: LaunchFolder, reader: Reader) -> None:
        self.has_rested = False
        """Set by each line after which no tool is running."""
        self.has_acted = False
        """Set by each line after which the worker `may_write`."""
        self._reader = reader
        self._streams = [(stream, Tail(folder.path / stream), Lines()) for stream in reader.streams]

    def read(self, *, ended: bool) -> Iterator[list[Event]]:
        """The new events, in small batches. Once the launch has `ended`, a last line needs no newline."""
        for stream, tail, lines in self._streams:
            for data in tail.chunks():
                yield self._feed(lines.feed(data), stream)
            if ended:
                yield self._feed(lines.flush(), stream)

    def skim(self, *, ended: bool) -> None:
        """`read`, for a caller that wants only the reader's state."""
        for _ in self.read(ended=ended):
            pass

    @property
    def is_in_a_tool(self) -> bool:
        return getattr(self._reader, "busy", False)

    @property
    def may_write(self) -> bool:
        return getattr(self._reader, "may_write", True)

    def _feed(self, lines: list[bytes], stream: Stream) -> list[Event]:
        events: list[Event] = []
        for line in lines:
            events += self._reader.feed(line, stream)
            self.has_rested = self.has_rested or not self.is_in_a_tool
            self.has_acted = self.has_acted or self.may_write
        return events
