"""What a pass says to people: its progress, and the commands that it suggests."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Iterable
from typing import Any

from inspan.core.model.progress import Progress, Watcher
from inspan.core.store.ledger import Ledger


class Reporter:
    def __init__(self, ref: str, ledger: Ledger, watch: Watcher | None) -> None:
        self._ref = ref
        self._ledger = ledger
        self._watch = watch
        self._watch_has_failed = False
        self._warned: set[str] = set()
        self.resume = self.command("resume")

    def command(self, verb: str, *words: str) -> str:
        return shlex.join(["inspan", verb, self._ref, *words])

    def redo(self, name: str) -> str:
        return self.command("resume", "--redo", name)

    def warn_once(self, name: str, warnings: Iterable[str]) -> None:
        for text in warnings:
            if text not in self._warned:
                self._warned.add(text)
                self.tell("warning", name, text)

    def tell(self, kind: Any, name: str = "", text: str = "", **details: Any) -> None:
        if kind in ("warning", "waiting"):
            self._ledger.note(kind, f"{name}: {text}" if name else text)
        try:
            if self._watch:
                self._watch(Progress(kind, name, text, **details))
        except Exception as error:  # A fault in the display must cost no work.
            if not self._watch_has_failed:
                self._watch_has_failed = True
                self._ledger.note("warning", f"the watch callback raised {error!r}")
                message = "the watch callback raised; the run goes on"
                asyncio.get_running_loop().call_exception_handler({"message": message, "exception": error})
