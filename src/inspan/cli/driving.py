"""The commands that change a run: run, resume, answer and cancel."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from importlib import import_module

import click

from inspan import BadCall, InspanError, runs
from inspan.cli.control import drive, drive_and_report, prints_to_stderr, show_dry_run, taken_back_if_bad
from inspan.cli.flags import (
    CLUSTER,
    LIMITS,
    REDO,
    SANDBOX,
    detach_flag,
    id_option,
    json_flag,
    names_in_status,
    run_argument,
    run_options,
    runs_argument,
    text_of,
)
from inspan.cli.output import ExitCode, complain, exit_code_of, show, show_json
from inspan.runs.answer_text import MAX_ANSWER_CHARS
from inspan.runs.answers import REPLAY_SECONDS
from inspan.runs.shipped import descriptor_of
from inspan.runs.stored import offer_text


@click.command()
@click.argument("flow")
@click.argument("arguments", metavar="[NAME=VALUE]...", nargs=-1)
@id_option
@run_options("workdir", "worker", *LIMITS, *CLUSTER, *SANDBOX)
@detach_flag
@json_flag
def run(
    flow: str, arguments: tuple[str, ...], run_id: str | None, options: runs.Options, detach: bool, as_json: bool
) -> ExitCode:
    """Run a workflow: file.py, file.py:function or module:function.

    Each NAME=VALUE is converted by the function's annotations.

    \b
    Example:
      inspan run flow.py folder=docs --worker claude --max-cost 5
    """
    with prints_to_stderr():
        stored = runs.create(flow, arguments, id=run_id, options=options)
    with taken_back_if_bad(stored):
        return drive_and_report(stored, options, as_json=as_json, detach=detach)


@click.command()
@run_argument(required=False)
@click.option("--all", "every", is_flag=True, help="Resume every orphaned or waiting run, one after another.")
@run_options(*REDO, "dry_run", "workdir", "worker", *LIMITS, *CLUSTER, "send", *SANDBOX)
@detach_flag
@json_flag
def resume(ref: str | None, every: bool, options: runs.Options, detach: bool, as_json: bool) -> ExitCode:
    """Go on with a run. It keeps its arguments, worker and limits unless told otherwise; `none` lifts a limit.

    \b
    Example:
      inspan resume digest-3fa9c2 --redo summarise/intro.md --max-cost 10
    """
    if every == (ref is not None):
        raise BadCall("name one run, or pass --all; `inspan status` lists them")
    if options.dry_run:
        if ref is None or detach:
            raise BadCall("--dry-run lists the work of one run, here; drop --all and --detach")
        return show_dry_run(runs.find(ref), options, as_json=as_json)
    if ref is not None:
        return go_on(runs.find(ref), options, detach, as_json)
    if options.redo:
        raise BadCall("--redo names work of one run; name that run in place of --all")
    codes, statuses, options = [], [], replace(options, same_env=True)
    for stored in runs.list_runs():
        try:
            if stored.has_controller or stored.summary()["state"] not in ("orphaned", "waiting"):
                continue
            complain(f"run {stored.ref}")
            if detach:
                stored.detach(options)
            codes.append(ExitCode.DONE if detach else drive(stored, options))
            statuses.append(stored.status())
        except InspanError as error:
            complain(str(error))
            codes.append(exit_code_of(error))
        if codes[-1] is ExitCode.INTERRUPTED:
            break
    if as_json:
        show_json({"runs": statuses})
    elif not codes:
        complain("no run is orphaned or waiting")
    return ExitCode.INTERRUPTED if ExitCode.INTERRUPTED in codes else min(filter(None, codes), default=ExitCode.DONE)


@click.command(context_settings={"ignore_unknown_options": True})
@run_argument()
@click.argument("name", shell_complete=names_in_status("decisions"))
@click.argument("value")
@click.option("--digest", metavar="D", help="Refuse unless the decision still shows what had this digest.")
@click.option("--reason", metavar="TEXT", default="", help="Say why. A lane shows the reason for a refusal.")
@run_options("max_time", "wait", *SANDBOX)
@detach_flag
@json_flag
def answer(
    ref: str, name: str, value: str, digest: str | None, reason: str, options: runs.Options, detach: bool, as_json: bool
) -> ExitCode:
    """Answer a decision and go on with the run. VALUE is yes or no, text, JSON or @file; @@ begins text with @.

    \b
    Example:
      inspan answer release-81c0de ship yes
    """
    stored = runs.find(ref)
    if stored.has_controller and any(getattr(options, flag) not in (None, ()) for flag in SANDBOX):
        raise BadCall(f"run {stored.ref} is at work in the sandbox that it has; answer without those flags, or cancel")
    offer = offer_text(stored, name, text_of(value, MAX_ANSWER_CHARS), digest, reason)
    if offer.wait():
        complain(f"answered; run {stored.ref} goes on under its own controller")
    elif stored.settings.flow is None:
        complain("answered; a program opened this run, so run that program again, which checks the answer")
    elif detach:
        stored.detach(options)
        offer.wait(REPLAY_SECONDS)
        if not as_json:
            show(stored.ref)
    else:
        code = go_on(stored, options, detach, as_json)
        # At a terminal, a refused answer is asked for again in place, and may have been mended since.
        if any(it["name"] == name for it in stored.summary()["decisions"]):
            offer.wait(0)
        return code
    if as_json:
        show_json(stored.status())
    return ExitCode.DONE


@click.command()
@runs_argument
@run_options("take_over")
@json_flag
def cancel(refs: tuple[str, ...], options: runs.Options, as_json: bool) -> ExitCode:
    """Stop runs and their workers. They can be resumed. A name that is not a run's keeps no other going.

    \b
    Example:
      inspan cancel digest-3fa9c2 digest-81c0de
    """

    async def stop(ref: str) -> runs.StoredRun | ExitCode:
        try:
            await (stored := runs.find(ref)).cancel(take_over=options.take_over)
            complain(f"run {stored.ref} is {stored.summary()['state']}")
        except InspanError as error:
            complain(str(error))
            return exit_code_of(error)
        return stored

    async def stop_all() -> list[runs.StoredRun | ExitCode]:
        """At once, so that none spends on while another's workers are waited for."""
        return await asyncio.gather(*map(stop, dict.fromkeys(refs)))

    ends = asyncio.run(stop_all())
    stopped = [it for it in ends if isinstance(it, runs.StoredRun)]
    if as_json and (stopped or len(refs) > 1):
        show_json({"runs": [it.status() for it in stopped]} if len(refs) > 1 else stopped[0].status())
    return next((it for it in ends if isinstance(it, ExitCode)), ExitCode.DONE)


def go_on(stored: runs.StoredRun, options: runs.Options, detach: bool, as_json: bool) -> ExitCode:
    """A shipped workflow's report is printed as its own command prints it."""
    shipped = descriptor_of(stored.settings.flow)
    render = import_module(f"inspan.cli.{shipped.name}").renderer(stored) if shipped else None
    return drive_and_report(stored, options, as_json=as_json, detach=detach, render=render)
