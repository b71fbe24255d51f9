"""Which task starts when."""

from __future__ import annotations

import asyncio
import heapq
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence

from inspan import BadCall, Run
from inspan.backlog.entry import Entry
from inspan.backlog.purse import Purse
from inspan.backlog.uncommitted import Lookout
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
        self._places = {name: place for place, name in enumerate(self._entries)}
        self._followers: dict[str, list[str]] = defaultdict(list)
        self._due = set(self._entries)
        """Each is taken up once nothing that it comes after is due or taken."""
        self._taken: set[str] = set()
        """Ready or open."""
        self._to_look_at = deque(self._entries)
        self._ready: list[tuple[bool, int, str]] = []
        self._open: set[Entry] = set()
        self._changed = asyncio.get_running_loop().create_future()
        self._refusals: dict[str, list[BadCall]] = defaultdict(list)
        self._failed_on_red = 0
        for entry in entries:
            for name in entry.task.after:
                self._followers[name].append(entry.task.name)
            _stand_in_line(entry)
            if entry.row.lane and entry.row.lane.stage == "done":
                entry.row.stand_as_shipped()

    async def drive(self, at_rest: Callable[[], Awaitable[None]]) -> None:
        """Returns when no lane is open. `at_rest` is awaited whenever all that is left needs a person."""
        latest: dict[Entry, asyncio.Task[None]] = {}
        lookout = Lookout()
        async with asyncio.TaskGroup() as lanes:
            while True:
                self._changed = asyncio.get_running_loop().create_future()
                with self._run.working:
                    for cleared in await lookout.cleared(self._open):
                        await self._take_back(cleared, latest[cleared])
                while entry := self._next():
                    self._open.add(entry)
                    if entry in latest:
                        latest[entry].cancel()
                    latest[entry] = lanes.create_task(self._work(entry))
                self._publish()
                if all(it.needs_a_person for it in self._open):
                    await at_rest()
                if not (self._open or self._changed.done()):
                    break
                await self._run.gather(self._changed)  # As a call of the run, this wait does not put off a pause.
            for listening in latest.values():
                listening.cancel()

    def _next(self) -> Entry | None:
        while self._to_look_at:
            entry = self._entries[name := self._to_look_at.popleft()]
            after = entry.task.after
            if name in self._due and self._due.isdisjoint(after) and self._taken.isdisjoint([name, *after]):
                self._due.remove(name)
                self._take_up(entry)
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
            self._taken.add(task.name)
            heapq.heappush(self._ready, (row.lane is None, self._places[task.name], task.name))
            return
        self._to_look_at += self._followers[task.name]

    def _put_back(self, told: str) -> None:
        """It goes again, and so does all that comes after it: a lane that is open, once it has ended."""
        again, unseen = {told}, [told]
        while unseen:
            followers = {*self._followers[unseen.pop()]} - again
            again |= followers
            unseen += followers
        self._due |= again
        self._taken -= again - {it.task.name for it in self._open}
        self._ready = sorted(it for it in self._ready if it[-1] not in again)
        self._to_look_at.append(told)
        for entry in (self._entries[name] for name in again - self._taken):
            if not (entry.row.lane and entry.row.lane.merged):
                _stand_in_line(entry)

    async def _take_back(self, entry: Entry, lane: asyncio.Task[None]) -> None:
        """Its lane is stopped, as by a pause, and goes on in its turn."""
        lane.cancel()
        await asyncio.wait([lane])
        self._open.discard(entry)
        self._put_back(entry.task.name)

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
        name = entry.task.name
        after = [report for it in entry.task.after if (report := self._entries[it].row.lane)]
        await entry.work(after, self._store, self._wake)
        self._learn_from(entry)
        self._open.remove(entry)
        self._taken.remove(name)
        self._to_look_at += [name, *self._followers[name]]
        self._wake()
        if not (entry.row.lane and entry.row.lane.merged):
            await self._run.scope(entry.task.scope).until_told()
            self._put_back(name)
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


def _stand_in_line(entry: Entry) -> None:
    after = ", ".join(entry.task.after)
    entry.row.stand("waiting", f"it comes after {after}" if after else _NOT_YET)
