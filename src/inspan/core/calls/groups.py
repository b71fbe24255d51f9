"""Work that runs together: all of it, or the first job to be accepted. No ending depends on who finished first."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeAlias

from inspan._threads import to_the_end
from inspan.core.activity import Activity
from inspan.core.callbacks import Callbacks
from inspan.core.jobs.history import History
from inspan.core.jobs.loop import Jobs
from inspan.core.jobs.supervisor import Supervisor
from inspan.core.jobs.verdict import Judge
from inspan.core.model.errors import BadCall, Reject
from inspan.core.model.outcomes import Outcome
from inspan.core.model.result import JobFailed, Result
from inspan.core.model.values import digest
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Owner

SiblingCheck: TypeAlias = Callable[[Mapping[str, Result]], Awaitable[None] | None]


async def gather(branches: Iterable[Awaitable[Any]], tolerated: tuple[type[Exception], ...]) -> list[Any]:
    """Lets every branch finish, then raises the first error, in the order given, that is not `tolerated`."""
    tasks = [asyncio.ensure_future(branch) for branch in branches]
    endings = await asyncio.gather(*tasks, return_exceptions=True)
    for task in tasks:
        if not isinstance(task.exception(), tolerated):
            task.result()
    return endings


@dataclass
class Groups:
    jobs: Jobs
    judge: Judge
    supervisor: Supervisor
    ledger: Ledger
    activity: Activity
    callbacks: Callbacks
    recheck: bool

    async def all(self, siblings: Sequence[History], check: SiblingCheck | None, keep_going: bool) -> list[Any]:
        endings: dict[History, Result | JobFailed] = {}
        due = siblings
        while due:
            at_work = set(due)
            branches = (self.activity.call(self._result, sibling, at_work) for sibling in due)
            endings.update(zip(due, await gather(branches, (JobFailed,) if keep_going else ()), strict=True))
            results = {sibling: ending for sibling, ending in endings.items() if isinstance(ending, Result)}
            due = await self._check_round(results, check) if check and results else ()
        return list(endings.values())

    async def first(self, name: str, rivals: Sequence[History]) -> Result:
        if not rivals:
            raise BadCall(f"run.first({name!r}) was given no jobs")
        winner = await self._known_winner(name, rivals) or await self._race(name, rivals)
        await asyncio.gather(*(self.supervisor.stop(rival.last) for rival in rivals if rival.last))
        return await self.jobs.result(winner)

    async def _result(self, sibling: History, at_work: set[History]) -> Result:
        """A job that has failed can be told to go again, for as long as the group waits for another."""
        while True:
            at_work.add(sibling)
            try:
                return await self.jobs.result(sibling)
            except JobFailed as error:
                failure = error
            finally:
                at_work.remove(sibling)
                if not at_work:
                    self.jobs.mailbox.wake()
            while at_work and not sibling.unheard:
                await self.jobs.mailbox.news()
            if not sibling.unheard:
                raise failure

    async def _check_round(self, results: Mapping[History, Result], check: SiblingCheck) -> list[History]:
        """Judge one snapshot of candidates. Returns the siblings that it sends back."""
        snapshot = digest(sorted(result.launch for result in results.values()))
        if self.ledger.fact("siblings", "", snapshot) and not self.recheck:
            return []
        by_name, first = {sibling.job.name: sibling for sibling in results}, next(iter(results)).name
        frozen = MappingProxyType({name: results[sibling] for name, sibling in by_name.items()})
        await self.activity.before("check", first, "it and its siblings have not been checked together")
        rejection = await self.callbacks.check(Owner("siblings", first, snapshot), check, frozen)
        reasons = _reasons(rejection, by_name) if rejection else {}
        for name, reason in reasons.items():
            self.judge.settle(by_name[name], Outcome.REJECTED, reason, final=bool(rejection and rejection.final))
        if not reasons:
            self.ledger.add_fact("siblings", "", snapshot, "true")
        self.ledger.commit()
        return [sibling for name, sibling in by_name.items() if name in reasons]

    async def _known_winner(self, name: str, rivals: Sequence[History]) -> History | None:
        for rival in rivals:
            await self.jobs.look_up(rival)
        recorded = self.ledger.fact("first", name)
        named = next((it for it in rivals if it.last and json.dumps(it.name) == recorded), None)
        # A crash may have come between the winner's verdict and its record.
        accepted = {it: it.last.ended or 0 for it in rivals if it.last and it.last.outcome is Outcome.ACCEPTED}
        winner = named or min(accepted, key=accepted.__getitem__, default=None)
        if winner is not named or (recorded and not winner):  # With none, it was redone or edited: the race is open.
            self._record(name, winner)
        return winner

    async def _race(self, name: str, rivals: Sequence[History]) -> History:
        at_work = set(rivals)
        tasks = {asyncio.create_task(self.activity.call(self._result, rival, at_work)): rival for rival in rivals}
        try:
            running = set(tasks)
            while running:
                _, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task, rival in tasks.items():
                    if task.done() and not isinstance(task.exception(), JobFailed):
                        task.result()
                        self._record(name, rival)
                        return rival
            raise next(iter(tasks)).exception() or AssertionError("every rival has failed")
        finally:
            for task in tasks:
                task.cancel()
            await to_the_end(asyncio.gather(*tasks, return_exceptions=True))

    def _record(self, name: str, winner: History | None) -> None:
        self.ledger.add_fact("first", name, "", json.dumps(winner and winner.name))
        self.ledger.commit()


def _reasons(rejection: Reject, names: Mapping[str, History]) -> dict[str, str]:
    if not isinstance(rejection.reason, Mapping):
        return dict.fromkeys(names, str(rejection.reason))
    if not rejection.reason or rejection.reason.keys() - names.keys():
        raise BadCall(
            f"a sibling check rejected {list(rejection.reason)!r:.200}; "
            f"name one or more of the jobs that it was given: {list(names)!r:.200}"
        )
    return {name: str(reason) for name, reason in rejection.reason.items()}
