"""A pseudo-terminal for a launch, joined to the person's own."""

from __future__ import annotations

import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_DESCRIBING = ("TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "TMUX", "COLUMNS", "LINES")
_POLL = 0.1
# What a program that was killed leaves on: mouse, focus and paste reports, key protocols, a hidden cursor.
_RESET = b"\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[<u\x1b[>4m\x1b[?25h\x1b[0m"


class Relay:
    def __init__(self) -> None:
        self._keys, self._screen = sys.stdin.fileno(), sys.stdout.fileno()
        self._ours, self._theirs = os.openpty()  # Both stay open, so neither sees an end while the launch starts.
        self.device = os.ttyname(self._theirs)
        self.env = {name: os.environ.get(name, "") for name in _DESCRIBING}
        termios.tcsetattr(self._theirs, termios.TCSANOW, termios.tcgetattr(self._keys))
        os.set_blocking(self._ours, False)
        self._resize()

    def run_until(self, has_ended: Callable[[], bool]) -> None:
        """Raises `EOFError` if the person's terminal closes."""
        typed = b""
        with self._raw():
            while True:
                ended = has_ended()
                ready = select.select([self._ours, self._keys], [self._ours] * bool(typed), [], 0 if ended else _POLL)[
                    0
                ]
                try:
                    # macOS closes every `_theirs` when the program exits, and from then on `_ours` reads as empty.
                    if self._ours in ready and (shown := os.read(self._ours, 2**16)):
                        self._show(shown)
                    elif ended:
                        return
                    if self._keys in ready:
                        typed += os.read(self._keys, 2**16) or _closed()
                    with suppress(BlockingIOError):  # A long paste must not keep the program's output waiting.
                        typed = typed and typed[os.write(self._ours, typed) :]
                except OSError:
                    _closed()

    @contextmanager
    def _raw(self) -> Iterator[None]:
        saved, handler = termios.tcgetattr(self._keys), signal.signal(signal.SIGWINCH, self._resize)
        self._resize()
        tty.setraw(self._keys, termios.TCSANOW)
        try:
            yield
        finally:
            signal.signal(signal.SIGWINCH, handler)
            with suppress(OSError, termios.error):
                self._show(_RESET)
                termios.tcsetattr(self._keys, termios.TCSAFLUSH, saved)  # A key meant for the program answers nothing.

    def _show(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._screen, data) :]

    def _resize(self, *_: object) -> None:
        termios.tcsetwinsize(self._ours, termios.tcgetwinsize(self._screen))


def _closed() -> bytes:
    raise EOFError
