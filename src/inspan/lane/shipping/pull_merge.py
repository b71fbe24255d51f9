"""Waiting until nothing speaks against a pull request, then merging it."""

from __future__ import annotations

import re

from inspan.lane.github import GitHubError, Pull, messages
from inspan.lane.github.client import Rules
from inspan.lane.github.expected import expected_of
from inspan.lane.github.gh import Unavailable
from inspan.lane.github.signals import Expected, Signals, Stop, Wait, judge
from inspan.lane.heads.branches import Moved
from inspan.lane.shipping import pull_feedback, pull_queue, pulls
from inspan.lane.shipping.pull_watch import Watch
from inspan.lane.shipping.shipment import Shipment

_METHOD_REFUSED = re.compile(r"(merges|merge commits) are not allowed|must not contain merge commits", re.IGNORECASE)


async def merge(lane: Shipment) -> str | Moved:
    """The merge commit, once GitHub has made it."""
    pr, commit = lane.history.report.pr, lane.history.head.commit
    assert pr
    watch = Watch(lane.run, lane.branches.github, pr.number, commit, limit=lane.spec.checks_timeout)
    merging = _Merging(lane, watch)
    while True:
        try:
            found = await merging.advance()
        except Unavailable as error:
            found = Wait(f"GitHub to answer ({error})")
        if isinstance(found, str | Moved):
            return found
        if isinstance(found, Wait):
            found = await watch.wait(found)
        if found:
            await pulls.block(lane, pr.number, found)


class _Merging:
    def __init__(self, lane: Shipment, watch: Watch) -> None:
        self._lane = lane
        self._watch = watch
        self._github = lane.branches.github
        self._head = lane.history.head
        self._terms: tuple[Rules, Expected] | None = None
        self._sent = False

    async def advance(self) -> str | Moved | Stop | Wait | None:
        """Does what can be done now. None if it is worth looking again at once."""
        lane, watch = self._lane, self._watch
        signals = await watch.look()
        pull = signals.pull
        await pulls.require_usable(lane, pull, lane.branches.remote_branch)
        if pull.state == "MERGED":
            return pull.merged or watch.commit
        if await pulls.leave_the_stack(lane, pull):
            return None
        if pull.base != lane.plan.base:
            return Stop("base", f"goes into {pull.base}, whose lane must be merged first")
        if signals.queue.place is not None and pull.head == watch.commit:
            await pull_queue.see_through(lane, watch)
            return None
        if moved := await lane.branches.moved():
            return moved
        if self._sent or pull.head != watch.commit:
            return Wait("GitHub to make the merge" if self._sent else "GitHub to see the push")
        await pulls.require_issue_stays_open(lane, pull)
        if inherited := await pull_feedback.take_up(lane, signals):
            return inherited
        rules, expected = self._terms = self._terms or await self._read_terms(pull)
        settle = lane.spec.checks_settle
        if held := judge(signals, expected, quiet=watch.quiet, settle=settle) or _barred(rules, signals):
            return held
        if not await self._merge_in_turn(signals, rules):
            return Wait(f"the pull request and {pull.base} to stop changing")
        watch.renew()
        if signals.queue.enabled:
            await pull_queue.see_through(lane, watch, joining=pull)
        return None

    async def _read_terms(self, pull: Pull) -> tuple[Rules, Expected]:
        with self._lane.run.working:
            rules, tip = await self._github.rules(pull), await self._lane.branches.base_tip()
            return rules, await expected_of(self._github, pull, rules.required, since=self._head.since, base_tip=tip)

    async def _merge_in_turn(self, signals: Signals, rules: Rules) -> bool:
        """False if anything changed meanwhile. Where there is a queue, this only proves the merge."""
        lane, branches, pull = self._lane, self._lane.branches, signals.pull
        async with lane.run.lock(branches.repository.lock_name("merge")):
            base = await branches.base_tip()
            await branches.require_all_reviewed(base, remote=True)
            await lane.proving.try_merge(pull.head, base, reverify=lane.spec.verify, timeout=lane.spec.timeout)
            # The turn and the verify can take an hour, and GitHub guards only the head and what its rules require.
            if await self._watch.look() != signals or await branches.base_tip() != base:
                return False
            if signals.queue.enabled:
                return True
            try:
                await self._send(pull, *rules.methods)
            except GitHubError:
                if (now := await self._github.pull(pull.number)) == pull:
                    raise
                if now.state != "MERGED":
                    return False
        self._sent = True
        return True

    async def _send(self, pull: Pull, method: str, *others: str) -> None:
        body = ""
        if method == "squash":
            since, adopted = self._head.since, bool(self._lane.plan.pr)
            body = await messages.squash_body(self._github.repository, pull.head, since=since, adopted_pull=adopted)
        try:
            await self._github.merge(pull, method, messages.subject(pull), body)
        except GitHubError as error:
            if not (others and _METHOD_REFUSED.search(str(error))):
                raise
            await self._send(pull, *others)  # It was refused by branch protection that this token may not read.


def _barred(rules: Rules, signals: Signals) -> Stop | None:
    if not rules.may_merge:
        return Stop("protected", "is ready, but you have no write access there; resume once a maintainer has merged it")
    if not (rules.methods or signals.queue.enabled):
        return Stop("protected", "cannot be merged: no method suits both the repository and the rules of its base")
    return None
