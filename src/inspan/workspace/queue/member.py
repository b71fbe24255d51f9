"""One change's stay in the queue: it waits, and does each duty that falls to it, in its own run."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from inspan import InspanError, SetupFailed, runs
from inspan.runs.allowances import LISTS
from inspan.runs.environment import without_the_session
from inspan.workspace import records
from inspan.workspace.changes import changes
from inspan.workspace.checkouts.proving import Proving
from inspan.workspace.checkouts.submodules import SubmoduleError
from inspan.workspace.fast_forward import fast_forward, recover
from inspan.workspace.queue.duties import Batch, Build, Duty, Land, Link, Prove, Ticket
from inspan.workspace.queue.files import Queue, Verdict
from inspan.workspace.queue.following import follow
from inspan.workspace.repository import MergeRefused

MAX_BATCH = 32
_POLL = 0.1
_BLAMED_BEFORE_SINGLE_FILE = 2
"""Then the base itself may be failing, and each batch would be split all the way down."""


@dataclass(frozen=True)
class Change:
    commit: str
    verify: str | None
    """It has passed on `commit`."""
    timeout: float | None
    through_hooks: bool = False


async def _always(tip: str) -> None: ...


async def merge_in_turn(
    proving: Proving,
    change: Change,
    *,
    admit: Callable[[str], Awaitable[None]] = _always,
    show_place: Callable[[int | None], None] = lambda place: None,
) -> str:
    """Bring the change into the base of `proving.site`, and return the base's commit. Raises `MergeRefused`.

    `admit` is given the base's tip at first, and again if the base loses that commit. It raises or blocks to refuse.
    """
    run, site = proving.run, proving.site
    await recover(site.repository)
    await admit(tip := await _tip(proving))
    if await site.repository.contains(tip, change.commit):
        return tip
    queue, rights, terms = Queue.of(site.repository, site.base), await _rights(proving, change), _terms(proving, change)
    make = partial(
        Ticket, commit=change.commit, branch=site.branch, admitted_on=tip, rights=rights, terms=terms, pid=os.getpid()
    )
    try:
        with (
            run.working,
            queue.joined(f"{site.name} {change.commit}", make) as ticket,
            run.if_blocked(partial(queue.leave, ticket)),
            run.if_blocked(partial(show_place, None)),
        ):
            return await _Member(queue, ticket, proving, change, admit).stay(show_place)
    finally:
        show_place(None)


@dataclass(frozen=True)
class _Member:
    queue: Queue
    ticket: Ticket
    proving: Proving
    change: Change
    admit: Callable[[str], Awaitable[None]]

    async def stay(self, show_place: Callable[[int], None]) -> str:
        queue, id, shown = self.queue, self.ticket.id, None
        view = queue.look()
        while id not in view.verdicts:
            if (place := view.places.get(id, shown)) and place != shown:
                if shown is None and place > 1:
                    self.proving.run.say(f"waiting at place {place} in the merge queue")
                show_place(shown := place)
            if id in view.duties and (duty := queue.look().duties.get(id)):
                await self._do(duty)
                view = queue.look()
            else:
                await asyncio.sleep(_POLL)
                view = queue.glance()
        if not (verdict := queue.verdict_on(self.ticket)).merged:
            raise MergeRefused("dirty", verdict.dirty)
        return verdict.merged

    async def _do(self, duty: Duty) -> None:
        repository = self.proving.site.repository
        await recover(repository)
        if await repository.contains(tip := await _tip(self.proving), self.ticket.commit):
            self.queue.tell(self.ticket, Verdict(tip))  # Another change had it, or its merger was killed too soon.
        elif isinstance(duty, Build):
            await self._build(tip)
        elif tip != duty.batch.onto:  # A person takes no turn, and may have committed.
            self.queue.discard(duty.batch)
        elif isinstance(duty, Prove):
            await self._prove(duty.batch, duty.links)
        elif isinstance(duty, Land):
            await self._land(duty.batch, duty.links)
        elif failure := self.queue.take_blame(duty.batch):
            raise self.proving.refusal(tip, failure)

    async def _build(self, tip: str) -> None:
        """Only this change's own trouble is raised. Another's leaves it out, to meet that again when it is first."""
        site, own = self.proving.site, self.ticket
        if not await site.repository.contains(tip, own.admitted_on):
            await self.admit(tip)
        links, seen = [await self._link(own, tip)], {own.id}
        while len(links) < MAX_BATCH and (view := self.queue.look()).blamed < _BLAMED_BEFORE_SINGLE_FILE:
            ticket = next((it for it in view.waiting.values() if it.id not in seen), None)
            if not (ticket and ticket.rights == own.rights):
                break
            seen.add(ticket.id)
            with suppress(InspanError):
                if not await site.repository.contains(tip, ticket.admitted_on):
                    break
                links.append(await self._link(ticket, links[-1].merged))
        await site.hold(links[-1].merged)
        self.queue.begin(tip, links)

    async def _link(self, ticket: Ticket, onto: str) -> Link:
        site, change = replace(self.proving.site, branch=ticket.branch), self.change
        if await site.repository.contains(onto, ticket.commit):
            return Link(ticket, onto)
        merging = replace(self.proving, site=site)
        return Link(
            ticket, await merging.try_merge(ticket.commit, onto, timeout=change.timeout, ships=change.through_hooks)
        )

    async def _prove(self, batch: Batch, links: Sequence[Link]) -> None:
        proving, commit = self.proving, links[-1].merged
        assert self.change.verify
        await proving.site.hold(batch.links[-1].merged)  # Its builder may have left, and let go of it.
        company = f", with {len(links)} changes together" if len(links) > 1 else ""
        proving.run.say(f"verifying the merge {commit:.12}{company}")
        try:
            failure = (await proving.prove(commit, self.change.verify, timeout=self.change.timeout)).failure
        except (SetupFailed, SubmoduleError) as error:
            failure = str(error)
        self.queue.proved(batch, commit, self.ticket.terms, failure)

    async def _land(self, batch: Batch, links: Sequence[Link]) -> None:
        run, site, merged = self.proving.run, self.proving.site, links[-1].merged

        def none_has_left() -> bool:
            return {link.ticket.id for link in links} <= self.queue.look().waiting.keys()

        try:
            async with run.lock(site.repository.lock_name("merge")):
                if not await fast_forward(site.repository, site.base, batch.onto, merged, wanted=none_has_left):
                    return
        except MergeRefused as refusal:
            for link in await self._touching(refusal.files, batch.onto, links) or links:
                self.queue.tell(link.ticket, Verdict(dirty=str(refusal)))
            return
        await follow(run, site.repository, site.base, batch.onto, merged, self.change.timeout)
        self.queue.landed(batch, len(links))
        for link in reversed(links):
            self.queue.tell(link.ticket, Verdict(merged))

    async def _touching(self, files: Sequence[str], onto: str, links: Sequence[Link]) -> list[Link]:
        found, obstacles = [], [*map(PurePosixPath, files)]
        for link in links if files else ():
            paths = [PurePosixPath(it.path) for it in await changes(self.proving.site.repository, onto, link.merged)]
            if any(path.is_relative_to(it) or it.is_relative_to(path) for path in paths for it in obstacles):
                found.append(link)
            onto = link.merged
        return found


async def _tip(proving: Proving) -> str:
    repository, base = proving.site.repository, proving.site.base
    if tip := await repository.tip(base):
        return tip
    raise MergeRefused("dirty", f"{repository.root} has no branch {base}; make it again")


async def _rights(proving: Proving, change: Change) -> str:
    settings = runs.find(proving.run.folder).settings
    sandbox = proving.run.confines() and [sorted(getattr(settings, name)) for name in LISTS]
    hooks = await proving.merge_hooks() if change.through_hooks else None
    cluster = settings.temporal, settings.queue, settings.blobs, sorted(settings.send)
    return records.file_name(repr((sandbox, hooks, cluster)))


def _terms(proving: Proving, change: Change) -> str | None:
    """Set-ups copy files from the checkout that a lane began in, and its imports are led away from that one."""
    variables = sorted(without_the_session(os.environ).items())
    places = proving.site.repository.root, proving.run.workdir
    return change.verify and records.file_name(repr((change.verify, change.timeout, proving.setup, variables, places)))
