"""Which task starts when."""

from __future__ import annotations

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from graphlib import TopologicalSorter

from inspan import BadCall, Run
from inspan.backlog.board import state_of
from inspan.backlog.entry import Entry
from inspan.backlog.purse import Purse
from inspan.memory import Store

_OPEN_PER_SEAT = 4
"""Lanes that only queue to merge make room for others, until there are this many for each of `-j`."""
_NOT_YET = "its turn has not come"
_ENDS = {"failed": "failed", "skipped": "was skipped"}
_PROOF = 3
"""So many tasks that fail in the same way show that the fault is not theirs."""


class Schedule:
    """A lane has checkouts and set-ups, so only `seats` are at work at once. Those that have begun come first."""

    def __init__(
        self,
        run: Run,
        entries: Sequence[Entry],
        seats: int,
        purse: Purse,
        store: Store | None,
        publish: Callable[[], None],
    ) -> None:
        self._run, self._seats, self._purse, self._store, self._publish = run, seats, purse, store, publish
        self._entries = {it.task.name: it for it in entries}
        self._ranks = {it.task.name: (it.row.lane is None, place, it.task.name) for place, it in enumerate(entries)}
        self._sorter = TopologicalSorter({it.task.name: it.task.after for it in entries})
        self._sorter.prepare()
        self._ready: list[tuple[bool, int, str]] = []
        self._open: set[Entry] = set()
        self._changed = asyncio.get_running_loop().create_future()
        self._refusals: dict[str, list[BadCall]] = defaultdict(list)
        self._failed_on_red = 0
        for entry in entries:
            after = ", ".join(entry.task.after)
            entry.row.stand("waiting", f"it comes after {after}" if after else _NOT_YET)
            if entry.row.lane and entry.row.lane.stage == "done":
                entry.row.stand(state_of(entry.row.lane))

    async def drive(self, at_rest: Callable[[], Awaitable[None]]) -> None:
        """Returns when no lane is open. `at_rest` is awaited whenever all that is left needs a person."""
        async with asyncio.TaskGroup() as lanes:
            while True:
                self._changed = asyncio.get_running_loop().create_future()
                while entry := self._next():
                    self._open.add(entry)
                    lanes.create_task(self._work(entry))
                self._publish()
                if all(it.needs_a_person for it in self._open):
                    await at_rest()
                if not (self._open or self._changed.done()):
                    return
                await self._run.gather(self._changed)  # As a call of the run, this wait does not put off a pause.

    def _next(self) -> Entry | None:
        while ready := self._sorter.get_ready():
            for name in ready:
                self._take_up(self._entries[name])
        if self._ready and self._has_room_for(self._entries[self._ready[0][-1]]):
            return self._entries[heapq.heappop(self._ready)[-1]]
        return None

    def _take_up(self, entry: Entry) -> None:
        """All that it comes after has come to its end."""
        task, row = entry.task, entry.row
        needed = [self._entries[name] for name in task.after]
        unmet = [it.row for it in needed if not it.has_shipped]
        if row.lane and row.lane.merged and row.lane.stage == "done":
            self._purse.learn_from(entry.spent)
        elif task.dropped:
            row.stand("skipped", task.dropped)
        elif lost := [f"{it.name}, which {_ENDS[it.state]}" for it in unmet if it.state in _ENDS]:
            row.stand("skipped", f"it comes after {lost[0]}")
        elif task.outside:
            row.stand("waiting", f"it comes after {', '.join(task.outside)}, open and not in this backlog")
        elif unmet:
            row.stand("waiting", f"it comes after {unmet[0].name}")
        else:
            row.reason = None if entry.has_shipped else _NOT_YET
            heapq.heappush(self._ready, self._ranks[task.name])
            return
        self._sorter.done(task.name)

    def _has_room_for(self, entry: Entry) -> bool:
        in_hand = [it for it in self._open if not it.needs_a_person]
        if entry.row.lane:  # It may need no further launch.
            in_hand = [it for it in in_hand if not it.is_out_of_money]
        if sum(not it.is_queuing for it in in_hand) >= self._seats or len(in_hand) >= self._seats * _OPEN_PER_SEAT:
            return False
        if entry.row.lane:
            return True
        if self.base_is_broken or len(self._commonest_refusal()) >= _PROOF:
            return False
        return not in_hand or self._purse.covers(1 + (len(entry.spec.reviewers) or 1), [it.spent for it in in_hand])

    @property
    def refusal(self) -> BadCall | None:
        """If lanes were refused and nothing was ever launched, it is the call that is at fault."""
        return next(iter(self._commonest_refusal()), None)

    def _commonest_refusal(self) -> list[BadCall]:
        return [] if self._run.usage.launches else max(self._refusals.values(), key=len, default=[])

    @property
    def base_is_broken(self) -> bool:
        return self._failed_on_red >= _PROOF and bool(self._ready)

    async def _work(self, entry: Entry) -> None:
        after = [report for name in entry.task.after if (report := self._entries[name].row.lane)]
        await entry.work(after, self._store, self._wake)
        self._learn_from(entry)
        self._open.remove(entry)
        self._sorter.done(entry.task.name)
        self._wake()

    def _learn_from(self, entry: Entry) -> None:
        self._purse.learn_from(entry.spent)
        report, has_own_commands = entry.row.lane, entry.task.own.keys() & {"verify", "setup"}
        if entry.refusal:
            self._refusals[str(entry.refusal).partition("\n")[0]].append(entry.refusal)
        if report and entry.has_launched:
            if entry.has_shipped:
                self._failed_on_red = 0
            elif report.trial and not (report.trial.passed or report.revisions or has_own_commands):
                self._failed_on_red += 1

    def _wake(self) -> None:
        if not self._changed.done():
            self._changed.set_result(None)
