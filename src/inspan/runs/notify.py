"""Runs the `--notify` command when a run finishes or needs a person."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from inspan._threads import in_thread
from inspan.core.model.progress import Progress, Watcher
from inspan.runs.outlook import in_one_line

TIMEOUT = 60.0
_SETTLE = 1.0


class Notifier:
    def __init__(self, command: str | None, status: Callable[[], dict[str, Any]], watch: Watcher | None) -> None:
        self._command = command
        self._status = status
        self._watch = watch
        self._told: set[str] = set()
        self._soon: asyncio.TimerHandle | None = None
        self._sending: list[asyncio.Task[None]] = []

    def watch(self, progress: Progress) -> None:
        """A decision needs a person even while other jobs go on. If the run pauses on it at once, one notice does."""
        if self._watch:
            self._watch(progress)
        if progress.kind == "decision" and self._command:
            if self._soon:
                self._soon.cancel()
            self._soon = asyncio.get_running_loop().call_later(_SETTLE, self._send_news)

    async def finish(self) -> None:
        """Call once the run's lock is free, so that the command sees the ending and can resume the run."""
        if self._soon:
            self._soon.cancel()
        if self._command:
            self._send_news()
            await asyncio.gather(*self._sending)

    def _send_news(self) -> None:
        status = self._status()
        news = {decision["digest"] + decision["name"] for decision in status["decisions"]} - self._told
        self._told |= news
        only_decisions = status["state"] == "running" or (status["blocker"] or {}).get("kind") == "decision"
        if status["state"] != "cancelled" and (news or not only_decisions):
            self._sending.append(asyncio.create_task(self._send(status)))

    async def _send(self, status: dict[str, Any]) -> None:
        assert self._command
        try:
            code = await in_thread(_run, self._command, status)
            trouble = code and f"exited with {code}"
        except (OSError, subprocess.TimeoutExpired) as error:
            trouble = f"failed: {error}"
        if trouble and self._watch:
            self._watch(Progress("warning", text=f"the --notify command {trouble}"))


def _run(command: str, status: dict[str, Any]) -> int:
    from inspan._secrets import masked_json

    status = masked_json(status)
    notice, env = json.dumps(status).encode(), os.environ | {"INSPAN_SUMMARY": in_one_line(status)}
    # Its output goes to stderr, because stdout is for the run's result.
    with subprocess.Popen(
        command, shell=True, env=env, stdin=subprocess.PIPE, stdout=2, start_new_session=True
    ) as process:
        try:
            process.communicate(notice, timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError, PermissionError):  # The second is how macOS says that all have exited.
                os.killpg(process.pid, signal.SIGKILL)
            raise
    return process.returncode
