"""Tells a worker that is silent because it works from one that has stalled. One that keeps printing costs nothing."""

from __future__ import annotations

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

BUSY_SCRIPT = "busy.py"
"""If the launch's folder has it, it exits 0 when the output so far shows a command or tool that is still running."""
_SCRIPT_SECONDS = 60
_LOOKS = 4
_BUSY_SHARE = 0.2
"""Of the CPU that a busy process could get. Idle servers and polling loops stay below it."""


class Stall:
    """A worker has stalled after `seconds` with no output, no computing and no running tool."""

    def __init__(self, seconds: float | None, folder: Path, env: Mapping[str, str], cpu: Callable[[], float]) -> None:
        self.seconds = seconds or math.inf
        self._script = folder / BUSY_SCRIPT
        self._env = env
        self._cpu = cpu
        self.hear()

    def hear(self) -> None:
        """The worker printed something."""
        self.is_over = False
        self._active = time.monotonic()
        self._sample: tuple[float, float] | None = None
        self.next_look = self._active + self.seconds / _LOOKS

    def look(self) -> None:
        """Call it at `next_look`. It sets `is_over` if the worker has stalled."""
        now, cpu = time.monotonic(), self._cpu()
        if self._sample and cpu - self._sample[1] >= _BUSY_SHARE * (now - self._sample[0]) / _crowding():
            self._active = now
        self._sample = (now, cpu)
        deadline = self._active + self.seconds
        if now < deadline:
            self.next_look = min(now + self.seconds / _LOOKS, deadline)
        else:
            self.next_look = math.inf  # Only new output can change the script's answer.
            self.is_over = not self._is_in_tool()

    def _is_in_tool(self) -> bool:
        if not self._script.is_file():
            return False
        # The keeper's own path finds inspan; the worker's may be what finds its adapter.
        path = os.pathsep.join(filter(None, (env.get("PYTHONPATH") for env in (os.environ, self._env))))
        argv, env = [sys.executable, "-P", str(self._script)], {**self._env, "PYTHONPATH": path}
        try:
            return not subprocess.run(argv, input=b"", capture_output=True, env=env, timeout=_SCRIPT_SECONDS).returncode
        except (OSError, subprocess.TimeoutExpired):
            return False


def _crowding() -> float:
    """How many processes take turns on each core."""
    return max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1))
