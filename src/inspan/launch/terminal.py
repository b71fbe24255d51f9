"""The keeper's side of a launch that a person runs: its program gets their terminal in place of its streams."""

from __future__ import annotations

import fcntl
import os
import subprocess
import termios
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from inspan.core.seams.terminal import is_attended, read_offer


class Terminal:
    """It is a pseudo-terminal of its own, so a confined program cannot type into the person's shell."""

    def __init__(self, offer: Path, cleanup: ExitStack) -> None:
        self._offer = offer
        try:
            device, self._env = read_offer(offer)
            self._descriptor = os.open(device, os.O_RDWR | os.O_NOCTTY)
        except FileNotFoundError:
            raise Gone from None
        cleanup.callback(os.close, self._descriptor)
        if self.is_gone:  # Asked after opening, since the name of a closed terminal goes to the next.
            raise Gone

    @property
    def is_gone(self) -> bool:
        return not is_attended(self._offer)

    def described_in(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in {**env, **self._env}.items() if value or name not in self._env}

    def spawn(
        self, argv: list[str], preexec_fn: Callable[[], None] = lambda: None, **options: Any
    ) -> subprocess.Popen[Any]:
        def take_it() -> None:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            preexec_fn()

        options |= dict.fromkeys(("stdin", "stdout", "stderr"), self._descriptor)
        return subprocess.Popen(argv, start_new_session=True, preexec_fn=take_it, **options)


class Gone(Exception):
    """The person left before their launch began."""
