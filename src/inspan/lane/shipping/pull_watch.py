"""Looking at a pull request again and again: the pauses, the time limit, and how long its checks have been quiet."""

from __future__ import annotations

import asyncio
import time

from inspan import Run
from inspan.lane.github import GitHub
from inspan.lane.github.signals import Signals, Stop, Wait

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0


class Watch:
    def __init__(self, run: Run, github: GitHub, number: int, commit: str, *, limit: float) -> None:
        self.number = number
        self.commit = commit
        self._run = run
        self._github = github
        self._limit = limit
        self._checks: object = None
        self._checks_changed = self._began = time.monotonic()
        self._pause = _FIRST_PAUSE
        self._told = ""

    @property
    def quiet(self) -> float:
        """Seconds since a look last found the checks changed."""
        return time.monotonic() - self._checks_changed

    async def look(self) -> Signals:
        with self._run.working:
            signals = await self._github.signals(self.number, self.commit)
        if (checks := (signals.pull.head, signals.checks, signals.runs)) != self._checks:
            self._checks, self._checks_changed = checks, time.monotonic()
        return signals

    def renew(self) -> None:
        """Count the time limit from now."""
        self._began = time.monotonic()

    async def wait(self, wait: Wait) -> Stop | None:
        """One pause between looks, or the blocker if the time is up."""
        if (left := wait.seconds or self._began + self._limit - time.monotonic()) <= 0:
            return Stop("checks", f"is not merged: the lane waited {self._limit:g} seconds for {wait.what}")
        if wait.what != self._told:
            self._run.say(f"waiting for {wait.what}")
            self._told = wait.what
        with self._run.working:
            await asyncio.sleep(min(self._pause, left))
        self._pause = min(self._pause * 1.5, _LONGEST_PAUSE)
        return None
