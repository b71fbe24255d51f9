"""Seeing a pull request through GitHub's merge queue. What the lane put there stays only while it watches."""

from __future__ import annotations

import asyncio
import math

from inspan import Run
from inspan._threads import to_the_end
from inspan.lane.github import GitHubError, Pull
from inspan.lane.github.gh import Unavailable
from inspan.lane.github.queue import Ticket
from inspan.lane.github.signals import Stop, Wait, objection
from inspan.lane.shipping import pull_feedback, pulls
from inspan.lane.shipping.pull_watch import Watch
from inspan.lane.shipping.shipment import Shipment
from inspan.lane.spec import FLOW
from inspan.runs.shipped import leave_going


async def see_through(lane: Shipment, watch: Watch, *, joining: Pull | None = None) -> None:
    """Returns once it has ended, or has another head or base."""
    ticket = Ticket(await lane.branches.github.gh(), watch.number, lane.run.folder)
    try:
        if joining:
            leave_going(lane.run.folder, FLOW)
            await ticket.join(joining)
        stop = await _follow(lane, watch, ticket)
    finally:
        lane.history.show_place(None)
        await _withdraw(lane.run, ticket)
    if stop:  # Only now, or GitHub could merge while the lane is paused.
        await pulls.block(lane, watch.number, stop)


async def call_off(lane: Shipment) -> str | None:
    """Withdraw what a killed controller left in the queue. Gives the merge commit, if it is too late."""
    github, report = lane.branches.github, lane.history.report
    assert report.pr
    await _withdraw(lane.run, Ticket(await github.gh(), report.pr.number, lane.run.folder))
    pull = await github.pull(report.pr.number)
    return pull.merged if (pull.state, pull.head) == ("MERGED", report.head) else None


async def _follow(lane: Shipment, watch: Watch, ticket: Ticket) -> Stop | None:
    was_out = False
    while True:
        try:
            signals = await watch.look()
        except Unavailable as error:
            if stop := await watch.wait(Wait(f"GitHub to answer ({error})")):
                return stop
            continue
        pull, place = signals.pull, signals.queue.place
        if (pull.state, pull.head, pull.base) != ("OPEN", watch.commit, lane.plan.base):
            return None
        if stop := await pull_feedback.take_up(lane, signals) or objection(signals):
            return stop
        if harm := await pulls.closing_keyword(lane, pull):
            return Stop("closing", f"is partial work, but {harm}; reword it")
        if place is None and was_out:  # One look may fall between the queue's end and the merge's record.
            why = await ticket.why_removed()
            await pull_feedback.take_up_removal(lane, pull, why)
            return Stop("queue", f"was taken out of the merge queue: {why}. See {pull.url}")
        was_out = place is None
        lane.history.show_place(place)
        # The queue has a time limit of its own. The lane's is left for an outage.
        await watch.wait(Wait(f"GitHub's merge queue{f', at place {place}' if place else ''}", math.inf))
        watch.renew()


async def _withdraw(run: Run, ticket: Ticket) -> None:
    """It goes on through a cancellation, and does not swallow one."""
    leaving = asyncio.create_task(ticket.withdraw())
    with run.working:
        try:
            await asyncio.wait([leaving])
        finally:
            try:
                await to_the_end(leaving)
            except GitHubError as error:
                run.say(str(error))  # A run that is being cancelled takes no other blocker.
                raise
