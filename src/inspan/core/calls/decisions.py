"""Questions for a person. An answer holds only for the content that was shown."""

from __future__ import annotations

import os
from collections.abc import Coroutine, Generator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from inspan.core.engine import Engine
from inspan.core.model.errors import BadCall, Blocker
from inspan.core.model.job import Content, check_contents
from inspan.core.model.text import storable
from inspan.core.model.values import digest, from_json, schema_of
from inspan.core.store.files import content_digest, lay_out
from inspan.core.store.records import Decision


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


async def run_decision(
    engine: Engine, name: str, question: str, show: str | Mapping[str, Content] | None, kind: Any
) -> Any:
    if not isinstance(question, str) or not isinstance(show, str | Mapping | None):
        raise BadCall(f"decision {name!r}: the question must be text, and `show` text or a mapping like a job's inputs")
    text, files = (storable(show), {}) if isinstance(show, str) else (None, show or {})
    check_contents(files)
    schema = schema_of(kind)
    try:
        # Looks at the files again after each wait: they may have changed while a person made up their mind.
        while True:
            if absent := [path for path in files.values() if isinstance(path, Path) and not path.exists()]:
                raise BadCall(f"decision {name!r} shows {absent[0]}, which does not exist; check the path")
            digests = await engine.on_disk(_digests, files, engine.setup.folder) if files else {}
            decision = Decision(name, digest([question, text, digests, schema]), storable(question), schema, text)
            if (answer := engine.ledger.answer_to(name, decision.digest)) is None:
                await _ask(engine, decision, files)
                continue
            try:
                return from_json(answer, kind)
            except ValueError as error:
                engine.tell("warning", name, f"the answer does not fit, so it is asked again: {error}")
                engine.ledger.drop_answer(name, decision.digest)
                engine.ledger.commit()
    finally:
        if not engine.halted:
            engine.ledger.close_decision(name)
            engine.commit_soon()


async def _ask(engine: Engine, decision: Decision, files: Mapping[str, Content]) -> None:
    if files:
        await engine.on_disk(_keep, files, engine.setup.folder, decision.digest)
    engine.ledger.ask(decision)
    engine.ledger.commit()
    engine.tell("decision", decision.name, decision.question)
    example = "yes" if decision.schema.get("type") == "boolean" else "VALUE"
    blocker = Blocker("decision", decision.question, engine.command("answer", decision.name, example))
    with engine.motion.blocked(blocker, patient=engine.setup.wait_for_answers):
        while engine.ledger.answer_to(decision.name, decision.digest) is None:
            await engine.outside_write.wait()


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
