"""Jobs that run together: all of them, or the first to be accepted. No ending depends on who finished first."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TypeAlias

from inspan.core.attempts import Attempts
from inspan.core.checks import run_check
from inspan.core.engine import Engine, to_the_end
from inspan.core.model.errors import BadCall, JobFailed, Reject
from inspan.core.model.outcomes import Outcome
from inspan.core.model.result import Result
from inspan.core.model.values import digest

SiblingCheck: TypeAlias = Callable[[Mapping[str, Result]], Awaitable[None] | None]


async def run_all(
    engine: Engine, siblings: Sequence[Attempts], check: SiblingCheck | None, keep_going: bool
) -> list[Result | JobFailed]:
    endings: dict[Attempts, Result | JobFailed] = {}
    due = siblings
    while due:
        finished = await asyncio.gather(*(sibling.result() for sibling in due), return_exceptions=True)
        for sibling, ending in zip(due, finished, strict=True):
            if not (isinstance(ending, Result) or (keep_going and isinstance(ending, JobFailed))):
                raise ending
            endings[sibling] = ending
        results = {sibling: ending for sibling, ending in endings.items() if isinstance(ending, Result)}
        due = await _check_round(engine, results, check) if check and results else ()
    return list(endings.values())


async def _check_round(engine: Engine, results: Mapping[Attempts, Result], check: SiblingCheck) -> list[Attempts]:
    """Judge one snapshot of candidates. Returns the siblings that it sends back."""
    snapshot = digest(sorted(result.launch for result in results.values()))
    if engine.ledger.fact("siblings", "", snapshot) and not engine.setup.recheck:
        return []
    by_name = {sibling.job.name: sibling for sibling in results}
    frozen = MappingProxyType({name: results[sibling] for name, sibling in by_name.items()})
    rejection = await run_check(engine, "run.all", check, frozen)
    reasons = _reasons(rejection, by_name) if rejection else {}
    for name, reason in reasons.items():
        by_name[name].send_back(reason, final=bool(rejection and rejection.final))
    if not reasons:
        engine.ledger.add_fact("siblings", "", snapshot, "true")
    engine.ledger.commit()
    return [sibling for name, sibling in by_name.items() if name in reasons]


def _reasons(rejection: Reject, names: Mapping[str, Attempts]) -> dict[str, str]:
    if not isinstance(rejection.reason, Mapping):
        return dict.fromkeys(names, str(rejection.reason))
    if not rejection.reason or rejection.reason.keys() - names.keys():
        raise BadCall(
            f"a sibling check rejected {list(rejection.reason)!r:.200}; "
            f"name one or more of the jobs that it was given: {list(names)!r:.200}"
        )
    return {name: str(reason) for name, reason in rejection.reason.items()}


async def run_first(engine: Engine, name: str, rivals: Sequence[Attempts]) -> Result:
    if not rivals:
        raise BadCall(f"run.first({name!r}) was given no jobs")
    if winner := await _known_winner(engine, name, rivals):
        _record(engine, name, winner)
        await asyncio.gather(*(rival.withdraw() for rival in rivals))
        return await winner.result()
    if engine.ledger.fact("first", name):  # Its winner was redone or edited, so the race is open again.
        engine.ledger.add_fact("first", name, "", "null")
    tasks = {asyncio.create_task(rival.result()): rival for rival in rivals}
    try:
        running = set(tasks)
        while running:
            _, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task, rival in tasks.items():
                if task.done() and not isinstance(task.exception(), JobFailed):
                    result = task.result()
                    _record(engine, name, rival)
                    return result
        return next(iter(tasks)).result()
    finally:
        for task in tasks:
            task.cancel()
        await to_the_end(asyncio.gather(*tasks, return_exceptions=True))


async def _known_winner(engine: Engine, name: str, rivals: Sequence[Attempts]) -> Attempts | None:
    recorded, accepted = engine.ledger.fact("first", name), {}
    for rival, last in [(rival, (await rival.look_up()).last) for rival in rivals]:
        if last and json.dumps(rival.name) == recorded:
            return rival
        if last and last.outcome is Outcome.ACCEPTED:
            accepted[rival] = last.ended or 0
    # A crash may have come between the winner's verdict and its record.
    return min(accepted, key=lambda rival: accepted[rival], default=None)


def _record(engine: Engine, name: str, winner: Attempts) -> None:
    if engine.ledger.fact("first", name) != json.dumps(winner.name):
        engine.ledger.add_fact("first", name, "", json.dumps(winner.name))
        engine.ledger.commit()
