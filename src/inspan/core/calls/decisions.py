"""Questions for a person. An answer holds only for the content that was shown."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Callable, Coroutine, Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from inspan.core.activity import Activity
from inspan.core.model.errors import BadCall, Blocker
from inspan.core.model.job import Content, check_contents
from inspan.core.model.shapes import shape_of
from inspan.core.model.text import storable
from inspan.core.model.values import Misfit, digest, from_json, schema_of
from inspan.core.reporter import Reporter
from inspan.core.seams.site import Site
from inspan.core.store.files import content_digest, lay_out
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Decision, Refusal
from inspan.core.store.upgrade import decision_of_format_1


class Question(Coroutine[Any, Any, Any]):
    """A coroutine with no truth value: a plain one is true, so `if run.decide(...)` would pass with nobody asked."""

    def __init__(self, asking: Coroutine[Any, Any, Any]) -> None:
        self._asking = asking

    def __bool__(self) -> NoReturn:
        self._asking.close()
        raise TypeError("run.decide(...) needs `await` before it")

    def __await__(self) -> Generator[Any, None, Any]:
        return self._asking.__await__()

    def send(self, value: Any) -> Any:
        return self._asking.send(value)

    def throw(self, *error: Any) -> Any:
        return self._asking.throw(*error)

    def close(self) -> None:
        self._asking.close()


def shown_folder(run_folder: Path, decision_digest: str) -> Path:
    return run_folder / "decisions" / decision_digest


@dataclass
class Decisions:
    site: Site
    ledger: Ledger
    activity: Activity
    reporter: Reporter
    wait_for_answers: Callable[[], bool]
    reasons: dict[str, str] = field(default_factory=dict)
    """What a person gave with each answer that this pass has taken."""
    _news: asyncio.Event = field(default_factory=asyncio.Event)

    def look(self) -> None:
        """Someone else has written to the ledger, perhaps an answer."""
        self._news.set()
        self._news = asyncio.Event()

    async def ask(self, name: str, question: str, show: str | Mapping[str, Content] | None, kind: Any) -> Any:
        if not isinstance(question, str) or not isinstance(show, str | Mapping | None):
            raise BadCall(f"decision {name!r}: the question must be text, and `show` text or a mapping like `inputs`")
        text, files = (storable(show), {}) if isinstance(show, str) else (None, show or {})
        check_contents(files)
        files = {key: self.site.cwd / it if isinstance(it, Path) else it for key, it in files.items()}
        ledger, schema = self.ledger, schema_of(kind)
        try:
            # Looks at the files again after each wait: they may have changed while a person made up their mind.
            while True:
                if absent := [path for path in files.values() if isinstance(path, Path) and not path.exists()]:
                    self._refuse_if_outdated(name, "")
                    raise BadCall(f"decision {name!r} shows {absent[0]}, which does not exist; check the path")
                digests = await self.activity.on_disk(_digests, files, self.site.folder) if files else {}
                shown = json.loads(ledger.origin.stored(json.dumps([question, text, digests])))
                terms = decision_of_format_1(ledger, name, shown, schema) or digest([*shown, shape_of(schema)])
                decision = Decision(name, terms, storable(question), schema, text)
                if (answer := ledger.answer_to(name, decision.digest)) is None:
                    await self._wait_for_answer(decision, files)
                    continue
                self._refuse_if_outdated(name, decision.digest)
                self.reasons[name] = ledger.reason_for(name, decision.digest)
                try:
                    return from_json(answer, kind)
                except Misfit as error:
                    self.reporter.tell("warning", name, f"the answer does not fit, so it is asked again: {error}")
                    ledger.refuse_answer(name, decision.digest, Refusal(answer, error.problems, decision.digest))
                    ledger.commit()
        finally:
            if not self.activity.halted:
                ledger.close_decision(name)

    async def _wait_for_answer(self, decision: Decision, files: Mapping[str, Content]) -> None:
        await self.activity.before("decision", decision.name, "it has no answer for what it now shows")
        if files:
            await self.activity.on_disk(_keep, files, self.site.folder, decision.digest)
        self._refuse_if_outdated(decision.name, decision.digest)
        self.ledger.ask(decision)
        self.ledger.commit()
        self.reporter.tell("decision", decision.name, decision.question)
        example = "yes" if decision.schema.get("type") == "boolean" else "VALUE"
        blocker = Blocker("decision", decision.question, self.reporter.command("answer", decision.name, example))
        with self.activity.blocked(blocker, patient=self.wait_for_answers):
            while self.ledger.answer_to(decision.name, decision.digest) is None:
                await self._news.wait()

    def _refuse_if_outdated(self, name: str, shown_now: str) -> None:
        seen, answer = self.ledger.offered(name) or (shown_now, "")
        if seen != shown_now:
            self.reporter.tell("warning", name, "what it shows has changed, so the answer is refused")
            self.ledger.refuse_answer(name, seen, Refusal(answer, [], shown_now))


def _digests(files: Mapping[str, Content], run_folder: Path) -> dict[str, str]:
    return {name: content_digest(content, without=run_folder) for name, content in files.items()}


def _keep(files: Mapping[str, Content], run_folder: Path, decision_digest: str) -> None:
    """Copy what is shown, so that a person who looks later sees what the digest stands for."""
    folder = shown_folder(run_folder, decision_digest)
    if not folder.exists():
        draft = folder.with_name(f"draft-{os.urandom(8).hex()}")
        lay_out(files, draft, without=run_folder)
        if not folder.exists():
            draft.rename(folder)
