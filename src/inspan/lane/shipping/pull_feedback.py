"""What a pull request sends back to the builder: a conflict, red checks, and the comments of those who may write."""

from __future__ import annotations

from collections.abc import Iterable

from inspan.lane.github import failures
from inspan.lane.github.signals import Check, Pull, Signals, Stop, red_checks, told_of
from inspan.lane.heads.branches import Moved
from inspan.lane.report import Repair, Setback
from inspan.lane.shipping import pulls
from inspan.lane.shipping.shipment import Shipment
from inspan.lane.spec import may_build
from inspan.workspace import MergeRefused
from inspan.workspace.changes import listed

_MAX_CHECKS = 10
_MAX_REMARKS = 100


async def follow_up(lane: Shipment) -> str | Moved | None:
    """One look at the pull request of a lane that may not merge it. Gives the merge commit, if a person has."""
    report = lane.history.report
    assert report.pr and report.head
    signals = await lane.branches.github.signals(report.pr.number, report.head)
    pull = signals.pull
    if pull.state == "CLOSED":
        await pulls.block_as_closed(lane, pull)
    if pull.state == "MERGED":  # Its head may be another, as after "Update branch".
        lane.run.say(f"a person has merged pull request #{pull.number} into {pull.base}, at {pull.head:.12}")
        return (pull.merged or pull.head) if pull.base == report.base else None
    if moved := await lane.branches.moved():
        return moved
    if pull.head == report.head and may_build(lane.spec):
        if await pulls.leave_the_stack(lane, pull):
            signals = await lane.branches.github.signals(pull.number, pull.head)
        await _require_no_conflict(lane, signals.pull)  # GitHub works that out only once it has been asked.
        if stop := await take_up(lane, signals):
            lane.run.say(f"pull request #{pull.number} {stop.why}")
    return None


async def take_up(lane: Shipment, signals: Signals) -> Stop | None:
    """Raises `Setback` for what no builder has had yet. Returns a red check that is not the builder's fault."""
    pull = signals.pull
    if pull.merge_state == "DIRTY":
        await _require_no_conflict(lane, pull)
    if not may_build(lane.spec):
        return None
    answered = lane.history.answered
    remarks = [it for it in signals.remarks if it.name not in answered][:_MAX_REMARKS]
    own, inherited = await _blame(lane, pull, red_checks(signals))
    if remarks or own:
        comments = [it.text for it in remarks]
        findings = [*await _evidence(lane, own, pull.head), *comments]
        answers = [*(_name(pull, it) for it in own), *(it.name for it in remarks)]
        merge = await lane.branches.moved_base() if own else []  # GitHub checks it as merged with its base.
        repair = Repair("checks" if own else "comments", findings, merge, comments=comments, answers=answers)
        red = f"has a check that is red: {told_of(own)}; run it again, or push a fix"
        asked = f"has comments that no build has answered; resolve or hide those that need none. See {pull.url}"
        raise Setback(repair, f"pull request #{pull.number} {red if own else asked}")
    if inherited:
        return Stop("checks", f"has a check that is red on {pull.base} too: {told_of(inherited)}; mend it there first")
    return None


async def take_up_removal(lane: Shipment, pull: Pull, why: str) -> None:
    """Raises `Setback` if GitHub's queue dropped it for a conflict, or for a check that failed there alone."""
    github = lane.branches.github
    await _require_no_conflict(lane, pull)
    if may_build(lane.spec) and why != "manual" and (group := await github.merge_group(pull)):
        own, _ = await _blame(lane, pull, [it.check for it in await failures.endings_on(await github.gh(), group)])
        if own:
            findings, answers = await _evidence(lane, own, group), [_name(pull, it) for it in own]
            repair = Repair("checks", findings, await lane.branches.moved_base(), answers=answers)
            raise Setback(repair, f"pull request #{pull.number} failed in the merge queue: {told_of(own)}")


async def _require_no_conflict(lane: Shipment, pull: Pull) -> None:
    """While it is stacked, a conflict with the base may be for a lane below to mend."""
    stack = lane.branches.stack
    if (below := stack.owner_of(pull.base)) and below.head:
        try:
            await lane.proving.combine(pull.head, below.head)
        except MergeRefused as refusal:
            why = f"the work that this change stands on has changed, and conflicts with it in {listed(refusal.files)}"
            raise Setback(Repair("stack", [why], merge=[below.head]), why) from None
    elif not await stack.under(pull.head):
        await lane.proving.combine(pull.head, await lane.branches.base_tip())


async def _blame(lane: Shipment, pull: Pull, red: Iterable[Check]) -> tuple[list[Check], list[Check]]:
    """Those that are new and may be the change's fault, and those that are red on the base too."""
    github, answered = lane.branches.github, lane.history.answered
    if not (new := [it for it in red if it.state in failures.FAULTS and _name(pull, it) not in answered]):
        return [], []
    is_red: dict[str, bool] = {}
    # The tip has the last word. Its checks may still be running, and then the commit that the change began at has.
    for commit in dict.fromkeys(filter(None, (lane.history.head.since, await github.base_tip(pull.base)))):
        ended = [it.check for it in await failures.endings_on(await github.gh(), commit)]
        is_red |= {it.name: False for it in ended if it.state == "SUCCESS"}
        is_red |= {it.name: True for it in ended if it.state in failures.FAULTS}
    return [it for it in new if not is_red.get(it.name)], [it for it in new if is_red.get(it.name)]


async def _evidence(lane: Shipment, red: list[Check], commit: str) -> list[str]:
    gh = await lane.branches.github.gh()
    endings = await failures.endings_on(gh, commit) if red else []
    return [await failures.evidence(gh, it, endings) for it in red[:_MAX_CHECKS]]


def _name(pull: Pull, check: Check) -> str:
    """A builder that changes nothing has had its say on that check, and is not asked again."""
    return f"{pull.head} {check.name}"
