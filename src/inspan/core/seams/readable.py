"""A launch's events as lines for a person.

A controller has to parse each stream anyway, so it leaves those lines beside a long one. `logs` then only copies them.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from inspan._figures import money
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.worker import Event

INDENT = "\n    "
"""Begins each further line of one event."""
_LONG_BYTES = 2**20


def describe_event(event: Event) -> str:
    if event.usage:
        return f"usage: {event.usage.tokens:,} tokens {money(event.usage.cost, event.usage.estimated)}".rstrip()
    label = event.kind.replace("_", " ") + (f" {event.tool}" if event.tool else "")
    return f"{label}: {event.text}" if event.text else label


def as_lines(events: Iterable[Event]) -> str:
    return "".join([describe_event(event).replace("\r\n", "\n").replace("\n", INDENT) + "\n" for event in events])


def file_of(folder: LaunchFolder) -> Path:
    """Named for the format's version and the streams' sizes, so that it is found only while it has all of them."""
    sizes = (stream.stat().st_size if stream.is_file() else 0 for stream in (folder.stdout, folder.stderr))
    return folder.path / "events-1-{}-{}.txt".format(*sizes)


class Scribe:
    """Is given every event, from the first. The file can be done without, so no trouble with it is an error."""

    def __init__(self, folder: LaunchFolder) -> None:
        self._folder = folder
        self._draft = folder.path / "events.new"
        self._unwritten: bytearray | None = bytearray()
        """None once a write has failed."""
        self._has_begun = False

    def add(self, events: Iterable[Event]) -> None:
        if self._unwritten is not None:
            self._unwritten += as_lines(events).encode(errors="backslashreplace")
            if len(self._unwritten) > _LONG_BYTES // 8:
                self._write()

    def finish(self) -> None:
        with suppress(OSError):
            if self._has_begun or self._folder.stdout.stat().st_size > _LONG_BYTES:
                self._write()
                self._draft.rename(file_of(self._folder))

    def _write(self) -> None:
        if self._unwritten is None:
            return
        try:
            if not self._has_begun or self._draft.is_symlink():  # A killed controller's, or a worker's.
                self._draft.unlink(missing_ok=True)
            with self._draft.open("r+b" if self._has_begun else "xb") as file:
                file.seek(0, 2)
                file.write(self._unwritten)
            self._unwritten, self._has_begun = bytearray(), True
        except OSError:
            self._unwritten = None
            with suppress(OSError):
                self._draft.unlink()
