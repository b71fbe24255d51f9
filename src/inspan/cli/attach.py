"""`inspan attach`: take a job over by hand."""

from __future__ import annotations

import asyncio
import shlex
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from inspan import BadCall, InspanError, RunBusy, runs
from inspan._figures import duration, money
from inspan._threads import start_thread
from inspan.backlog.address import find_task
from inspan.cli.flags import names_in_status, run_argument
from inspan.cli.output import ExitCode, complain, one_line, show
from inspan.cli.relay import Relay
from inspan.core.calls.handover import decision_name
from inspan.launch import record
from inspan.launch.system import is_locked
from inspan.runs.attaching import Conversation, find_conversation

T = TypeVar("T")
Json = dict[str, Any]

_POLL = 0.1
_CHOICES = {"j": "judge", "judge": "judge", "c": "continue", "continue": "continue"}


@click.command()
@run_argument()
@click.argument("job", required=False, shell_complete=names_in_status("jobs"))
@click.option("--now", is_flag=True, help="Do not wait for a running tool call to end.")
@click.option("--print", "only_print", is_flag=True, help="Show the directory and the command, and change nothing.")
def attach(ref: str, job: str | None, now: bool, only_print: bool) -> ExitCode:
    """Stop a job, and open its conversation in the agent's own interface. Other jobs go on.

    When you leave, choose to have the files judged as they are, or to let the agent continue. A job that has finished
    opens as a fork, which changes no result.

    \b
    Example:
      inspan attach lane-3fa9c2 build-1
    """
    run, prefix = find_task(ref)
    conversation = find_conversation(run, job, prefix)
    if conversation.moved_from:
        complain(
            f"its directory, {conversation.moved_from}, is no longer the job's, so it opens read-only in the run's own"
        )
    if only_print:
        show(f"cd {shlex.quote(str(conversation.brief.workdir))}\n{conversation.command}")
        complain("typed by hand, this runs outside the sandbox, and the run neither stops for it nor counts it")
        return ExitCode.DONE
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadCall("attach needs a terminal; --print shows the directory and the command")
    relay = Relay()
    with conversation.offering(relay.device, relay.env) as offer, suppress(EOFError):
        if conversation.is_finished:
            complain(f"job {conversation.job!r} has finished, so this is a fork: it changes no result")
            opening = start_thread(asyncio.run, conversation.open_fork(offer))
            relay.run_until(opening.done)
            opening.result()
        else:
            _take_over(conversation, relay, conversation.request(offer, now=now))
        return ExitCode.DONE
    complain(f"\nthe choice is still open\nnext: inspan resume {conversation.run.ref}")
    return ExitCode.WAITING


def _take_over(conversation: Conversation, relay: Relay, request: int) -> None:
    run, job = conversation.run, conversation.job

    def launch() -> Json | None:
        found = next((it for it in run.launches(job) if request in it["messages"]), None)
        return found if found and (found["ended"] or _has_begun(Path(found["dir"]))) else None

    def ended() -> Json | None:
        found = launch()
        return found if found and found["ended"] and (found["outcome"] or _open_choice(run, job)) else None

    if conversation.launch.ended is None:
        complain(f"waiting for job {job!r} to stop, after its tool call")
    else:
        complain(f"waiting for the run to come back to job {job!r}, at the latest when its other work has ended")
    if not (begun := _under_a_controller(run, launch, may_start=True))["by_hand"]:
        raise BadCall(f"job {job!r} has gone on with {begun['worker']}, which has no interface of its own to open")
    folder = Path(begun["dir"])
    relay.run_until(lambda: not is_locked(folder / record.LOCK))
    spent = _under_a_controller(run, ended, may_start=run.summary()["state"] == "orphaned")
    cost = money(spent["cost"], spent["estimated"]) or "cost unknown"
    complain(f"you had job {job!r} for {duration(spent['ended'] - spent['started'])} ({cost})")
    if spent["outcome"]:
        complain(f"{spent['outcome']}: {one_line(spent['reason'], 1000)}")
    else:
        choice = _ask()
        decision = _open_choice(run, job)  # It may have been answered on the page, or where the run is shown.
        if decision and not run.answer(decision["name"], choice, digest=decision["digest"]):
            _start_controller(run)
    complain(f"run {run.ref} goes on; follow it with: inspan logs {run.ref} -f")


def _has_begun(folder: Path) -> bool:
    """One that was recorded and never started is taken back, and another has the request."""
    return record.has_started(folder) and (record.read_exit(folder) or {}).get("end") != "unstarted"


def _open_choice(run: runs.StoredRun, job: str) -> Json | None:
    return next((it for it in run.summary()["decisions"] if it["name"] == decision_name(job)), None)


def _ask() -> str:
    while True:
        try:
            sys.stderr.write("Judge the files as they are, or let the agent continue? [judge/continue] ")
            sys.stderr.flush()
            if choice := _CHOICES.get(input().strip().lower()):
                return choice
        except KeyboardInterrupt:  # One too many, of those that end a CLI. It leaves the choice open.
            raise EOFError from None


def _under_a_controller(run: runs.StoredRun, look: Callable[[], T | None], *, may_start: bool) -> T:
    """Wait for what only a controller brings about, and if it may, start one when there is none."""
    while True:
        alive = run.has_controller
        if found := look():
            return found
        if not alive:
            if not may_start:
                blocker = run.summary()["blocker"] or {"message": "it is done", "next": f"inspan status {run.ref}"}
                raise InspanError(f"the run has stopped: {blocker['message']}\nnext: {blocker['next']}")
            _start_controller(run)
            may_start = False
        time.sleep(_POLL)


def _start_controller(run: runs.StoredRun) -> None:
    with suppress(RunBusy):
        run.detach()
