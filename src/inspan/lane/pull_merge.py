"""Watching a pull request until nothing speaks against it, then merging it, or seeing it through GitHub's queue."""

from __future__ import annotations

import asyncio
import re
import time

from inspan._threads import to_the_end
from inspan.lane import pulls
from inspan.lane.branches import Moved
from inspan.lane.github import GitHubError, Pull, messages
from inspan.lane.github.client import Rules
from inspan.lane.github.expected import expected_of
from inspan.lane.github.gh import Unavailable
from inspan.lane.github.queue import Ticket
from inspan.lane.github.signals import Expected, Signals, Stop, Wait, judge, objection
from inspan.lane.shipment import Shipment

_FIRST_POLL = 0.25
_LONGEST_POLL = 30.0
_METHOD_REFUSED = re.compile(r"(merges|merge commits) are not allowed|must not contain merge commits", re.IGNORECASE)


async def merge(lane: Shipment) -> str | Moved:
    """The merge commit, once GitHub has made it."""
    return await _Watch(lane).to_the_merge()


class _Watch:
    def __init__(self, lane: Shipment) -> None:
        assert lane.history.report.pr
        self._lane = lane
        self._number = lane.history.report.pr.number
        self._commit = lane.history.head.commit
        self._terms: tuple[Rules, Expected] | None = None
        self._checks: object = None
        self._checks_changed = self._began = time.monotonic()
        self._sent = False
        self._pause = _FIRST_POLL
        self._told = ""

    async def to_the_merge(self) -> str | Moved:
        while True:
            try:
                found = await self._look()
            except Unavailable as error:
                found = Wait(f"GitHub to answer ({error})")
            if isinstance(found, str | Moved):
                return found
            if found and (stop := await self._wait(found)):
                await self._lane.run.block(stop.kind, f"pull request #{self._number} {stop.why}")

    async def _look(self) -> str | Moved | Wait | None:
        """Does what can be done now. None if it is worth looking again at once."""
        lane = self._lane
        signals = await self._signals()
        pull = signals.pull
        await pulls.require_usable(lane, pull, lane.branches.remote_branch)
        if pull.state == "MERGED":
            await self._withdraw(await self._ticket())
            return pull.merged or self._commit
        if signals.queue.place is not None and pull.head == self._commit:
            await self._through_queue(pull, join=False)
            return None
        if moved := await lane.branches.moved():
            return moved
        if self._sent or pull.head != self._commit:
            return Wait("GitHub to make the merge" if self._sent else "GitHub to see the push")
        await pulls.require_issue_stays_open(lane, pull)
        if pull.merge_state == "DIRTY":  # This names the files.
            await lane.proving.try_merge(pull.head, await lane.branches.base_tip())
        rules, expected = await self._read_terms(pull)
        quiet = time.monotonic() - self._checks_changed
        verdict = judge(signals, expected, quiet=quiet, settle=lane.spec.checks_settle) or _barred(rules, signals)
        if isinstance(verdict, Stop):
            await pulls.block(lane, pull, verdict)
        if verdict:
            return verdict
        if not await self._merge_in_turn(signals, rules):
            return Wait(f"the pull request and {pull.base} to stop changing")
        if signals.queue.enabled:
            await self._through_queue(pull, join=True)
        return None

    async def _signals(self) -> Signals:
        with self._lane.run.working:
            signals = await self._lane.branches.github.signals(self._number, self._commit)
        if (checks := (signals.pull.head, signals.checks, signals.runs)) != self._checks:
            self._checks, self._checks_changed = checks, time.monotonic()
        return signals

    async def _read_terms(self, pull: Pull) -> tuple[Rules, Expected]:
        lane = self._lane
        if self._terms is None:
            with lane.run.working:
                rules, tip = await lane.branches.github.rules(pull), await lane.branches.base_tip()
                expected = await expected_of(
                    lane.branches.github, pull, rules.required, since=lane.history.head.since, base_tip=tip
                )
            self._terms = rules, expected
        return self._terms

    async def _merge_in_turn(self, signals: Signals, rules: Rules) -> bool:
        """False if anything changed meanwhile. Where there is a queue, this only proves the merge."""
        lane, pull = self._lane, signals.pull
        async with lane.run.lock(lane.branches.repository.lock_name("merge")):
            base = await lane.branches.base_tip()
            await lane.branches.require_all_reviewed(base, remote=True)
            await lane.proving.try_merge(self._commit, base, reverify=lane.spec.verify, timeout=lane.spec.timeout)
            # The turn and the verify can take an hour, and GitHub guards only the head and what its rules require.
            if await self._signals() != signals or await lane.branches.base_tip() != base:
                return False
            if signals.queue.enabled:
                return True
            try:
                await self._send(pull, rules.methods)
            except GitHubError:
                if (now := await lane.branches.github.pull(self._number)) == pull:
                    raise
                if now.state != "MERGED":
                    return False
        self._sent, self._began = True, time.monotonic()
        return True

    async def _send(self, pull: Pull, methods: tuple[str, ...]) -> None:
        lane, (method, *others) = self._lane, methods
        body = ""
        if method == "squash":
            since, adopted = lane.history.head.since, bool(lane.plan.pr)
            body = await messages.squash_body(lane.branches.repository, pull.head, since=since, adopted_pull=adopted)
        try:
            await lane.branches.github.merge(pull, method, messages.subject(pull), body)
        except GitHubError as error:
            if not (others and _METHOD_REFUSED.search(str(error))):
                raise
            await self._send(pull, tuple(others))  # By a rule that this token may not read.

    async def _through_queue(self, pull: Pull, *, join: bool) -> None:
        """A blocker is raised only after the withdrawal, or GitHub would merge while the lane is paused."""
        ticket = await self._ticket()
        try:
            if join:
                await ticket.join(pull)
            stop = await self._follow(ticket)
        finally:
            await self._withdraw(ticket)
        if stop:
            await pulls.block(self._lane, pull, stop)

    async def _withdraw(self, ticket: Ticket) -> None:
        """It goes on through a cancellation."""
        run, leaving = self._lane.run, asyncio.create_task(ticket.withdraw())
        with run.working:
            try:
                await asyncio.wait([leaving])
            finally:
                try:
                    await to_the_end(leaving)
                except GitHubError as error:
                    run.say(str(error))  # A run that is being cancelled takes no other blocker.
                    raise

    async def _follow(self, ticket: Ticket) -> Stop | None:
        """None once the pull request has ended, or has another head or base."""
        lane, was_out = self._lane, False
        while True:
            try:
                signals = await self._signals()
            except Unavailable as error:
                if stop := await self._wait(Wait(f"GitHub to answer ({error})")):
                    return stop
                continue
            pull, place = signals.pull, signals.queue.place
            if (pull.state, pull.head, pull.base) != ("OPEN", self._commit, lane.plan.base):
                return None
            if stop := objection(signals):
                return stop
            if harm := await pulls.closing_keyword(lane, pull):
                return Stop("closing", f"is partial work, but {harm}; reword it")
            if place is None and was_out:  # One look may fall between the queue's end and the merge's record.
                return Stop("queue", f"was taken out of the merge queue: {await ticket.why_removed()}. See {pull.url}")
            was_out = place is None
            self._began = time.monotonic()  # The queue has a time limit of its own.
            await self._wait(Wait(f"GitHub's merge queue{f', at place {place}' if place else ''}", _LONGEST_POLL))

    async def _wait(self, wait: Wait) -> Stop | None:
        """One pause between looks, or the blocker if the time is up."""
        run, limit = self._lane.run, self._lane.spec.checks_timeout
        if (left := wait.seconds or self._began + limit - time.monotonic()) <= 0:
            return Stop("checks", f"is not merged: the lane waited {limit:g} seconds for {wait.what}")
        if wait.what != self._told:
            run.say(f"waiting for {wait.what}")
            self._told = wait.what
        with run.working:
            await asyncio.sleep(min(self._pause, left))
        self._pause = min(self._pause * 1.5, _LONGEST_POLL)
        return None

    async def _ticket(self) -> Ticket:
        return Ticket(await self._lane.branches.github.gh(), self._number, self._lane.run.folder)


def _barred(rules: Rules, signals: Signals) -> Stop | None:
    if not rules.may_merge:
        return Stop("protected", "is ready, but you have no write access there; resume once a maintainer has merged it")
    if not (rules.methods or signals.queue.enabled):
        return Stop(
            "protected", f"cannot be merged: no method suits both the repository and {signals.pull.base}'s rules"
        )
    return None
