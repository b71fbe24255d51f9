"""The `lane` commands: start, adopt, show, allow and amend."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import click

from inspan import BadCall, runs
from inspan.backlog import FLOW as BACKLOG
from inspan.backlog.address import find_lane, row_of
from inspan.cli.control import drive_and_report, taken_back_if_bad
from inspan.cli.flags import (
    CLUSTER,
    LIMITS,
    SANDBOX,
    SECONDS,
    detach_flag,
    id_option,
    json_flag,
    run_argument,
    run_options,
    store_option,
    text_of,
)
from inspan.cli.guards import verify_option
from inspan.cli.output import ExitCode, complain, one_line, show, show_json
from inspan.cli.progress import Lines
from inspan.lane import Lane, Report
from inspan.lane.report import Revision
from inspan.lane.spec import MAX_TEXT_CHARS, REACH, adopts
from inspan.lane.stored import StoredLane, allow, amend, create_lane, report_of, wait_until_tried

_UNTIL = click.Choice(REACH, case_sensitive=False)
_FOLDER = click.Path(file_okay=False, path_type=Path)
VERIFY_HELP = "Must pass in a fresh checkout of the commit."
_REPAIRS_HELP = "Builds for conflicts, red checks and review comments, apart from --rounds."
# Read first, since it may install the program that --verify names.
_SETUP = click.option("--setup", metavar="CMD", is_eager=True, help="Prepares each new checkout, such as 'npm ci'.")
_COPY = click.option(
    "--copy", metavar="PATH", multiple=True, help="An ignored file or folder to bring into each checkout. Repeat it."
)
_REVIEWER = click.option(
    "--reviewer", "reviewers", metavar="W", multiple=True, help="Who reviews. Repeat it; all must pass."
)
all_comments_flag = click.option(
    "--all-comments", is_flag=True, help="Also show an issue's comments by people without write access."
)
_SHARED = (
    _SETUP,
    _COPY,
    click.option("--repo", "--workdir", type=_FOLDER, help="The repository; here by default."),
    click.option("--base", metavar="BRANCH", help="The branch that the change is for."),
    click.option("--until", type=_UNTIL, default="commit", show_default=True, help="How far it may ship."),
    click.option("--github", is_flag=True, help="Merge through a pull request; --issue and --pr imply it."),
    click.option("--builder", metavar="W", help="Who builds; --worker by default."),
    _REVIEWER,
    click.option("--rounds", default=Lane.rounds, show_default=True, metavar="N", help="Reviewed builds in all."),
    click.option("--repairs", default=Lane.repairs, show_default=True, metavar="N", help=_REPAIRS_HELP),
    click.option("--part-of", is_flag=True, help="The issue must stay open."),
    click.option("--approve", is_flag=True, help="Ask a person before shipping."),
    click.option("--timeout", type=SECONDS, default=Lane.timeout, help="For each launch and command; 1h by default."),
    click.option(
        "--checks-timeout", type=SECONDS, default=Lane.checks_timeout, help="For GitHub's checks; 30m by default."
    ),
    click.option(
        "--checks-settle", type=SECONDS, default=Lane.checks_settle, help="For a check to start late; 30s by default."
    ),
    id_option,
    run_options("worker", *LIMITS, *CLUSTER, "send", *SANDBOX),
    detach_flag,
    json_flag,
)


def lane_options(command: Callable[..., ExitCode]) -> Callable[..., ExitCode]:
    for option in reversed(_SHARED):
        command = option(command)
    return command


@click.group()
def lane() -> None:
    """Build, review and ship a change. A lane is a run: status, resume, logs, answer and cancel work on it.

    \b
    Example:
      inspan lane start "Add a --quiet flag" --verify "pytest -q" --builder claude --reviewer codex
    """


@lane.command()
@click.argument("task", required=False)
@click.option("--issue", type=int, metavar="N", help="Take the task from this GitHub issue.")
@all_comments_flag
@store_option
@verify_option(VERIFY_HELP, required=True)
@lane_options
def start(task: str | None, **values: Any) -> ExitCode:
    """Build a task in a checkout of its own, then review and ship it. TASK is text or @file; @@ begins text with @.

    \b
    Example:
      inspan lane start --issue 12 --verify "pytest -q" --until pr
    """
    return _drive_new(task=task and text_of(task, MAX_TEXT_CHARS), **values)


@lane.command()
@click.argument("adopt", metavar="[BRANCH]", required=False)
@click.option("--pr", type=int, metavar="N", help="Adopt this pull request.")
@click.option("--fix", is_flag=True, help="Let a builder mend the findings.")
@click.option("--handoff", type=click.File(encoding="utf-8-sig"), help="The author's notes, for the reviewers.")
@verify_option(VERIFY_HELP, required=True)
@lane_options
def adopt(handoff: TextIO | None, **values: Any) -> ExitCode:
    """Verify, review and ship a branch or a pull request that no lane made.

    \b
    Example:
      inspan lane adopt --pr 34 --verify "pytest -q" --until merge
    """
    try:
        text = handoff.read(MAX_TEXT_CHARS + 1) if handoff else None
    except UnicodeDecodeError:
        raise click.BadParameter("it is not UTF-8 text; save it as UTF-8", param_hint="--handoff") from None
    return _drive_new(handoff=text, **values)


@lane.command("show")
@run_argument()
@json_flag
def show_lane(ref: str, as_json: bool) -> None:
    """Show a lane's stages, proofs and findings. A backlog's task is RUN/TASK.

    \b
    Example:
      inspan lane show lane-3fa9c2
    """
    found = _one_lane(ref, "show")
    stored, report = found.run, report_of(found)
    task = row_of(stored, found.scope) if found.scope else None
    if as_json:
        show_json(stored.status() | ({"value": stored.value(found.scope), "task": task} if found.scope else {}))
        return
    summary = stored.summary()
    show(f"lane {found.ref} is {(task or summary)['state']}")
    _show_report(found.ref, report)
    for launch in found.launches():
        if launch["outcome"] == "rejected":
            show(f"\n{launch['job']}, attempt {launch['attempt']}, was sent back: {one_line(launch['reason'], 400)}")
    if task:
        show(f"\n{task['reason']}\nnext: {task['next']}" if task["next"] else f"\n{task['reason'] or ''}".rstrip())
    elif blocker := summary["blocker"]:
        show(f"\n{blocker['kind']}: {blocker['message']}\nnext: {blocker['next']}")


@lane.command("allow")
@run_argument()
@click.option("--until", type=_UNTIL, help="How far it may now ship.")
@click.option("--rounds", type=int, metavar="N", help="Reviewed builds in all.")
@click.option("--repairs", type=int, metavar="N", help=_REPAIRS_HELP)
@run_options("max_time", "wait", *SANDBOX)
@detach_flag
@json_flag
def allow_more(ref: str, options: runs.Options, detach: bool, as_json: bool, **flags: Any) -> ExitCode:
    """Widen a lane's authority, on the record, and go on with it. A worker cannot.

    A backlog's task is RUN/TASK, and RUN alone is for all its tasks.

    \b
    Example:
      inspan lane allow lane-3fa9c2 --until merge
    """
    found = find_lane(ref)
    asyncio.run(allow(found, **flags))
    return _drive(found.run, options, detach, as_json)


@lane.command("amend")
@run_argument()
@click.option("--verify", metavar="CMD", help=VERIFY_HELP)
@_SETUP
@_COPY
@_REVIEWER
@run_options("max_time", "wait", *SANDBOX)
@detach_flag
@json_flag
def amend_lane(ref: str, options: runs.Options, detach: bool, as_json: bool, **flags: Any) -> ExitCode:
    """Change how a lane is set up, verified or reviewed, and go on with its work. A worker cannot.

    Each flag replaces what the lane had. An empty --setup or --copy leaves it none. A backlog's task is RUN/TASK.

    \b
    Example:
      inspan lane amend lane-3fa9c2 --setup "uv sync" --verify "uv run pytest -q"
    """
    found = _one_lane(ref, "amend")
    changes = lane_fields({name: value for name, value in flags.items() if value not in (None, ())})
    again = asyncio.run(amend(found, options=options, watch=Lines(quiet=False, verbose=False), **changes))
    return _drive(found.run, replace(options, redo=again.redo, recheck=again.recheck), detach, as_json)


def _one_lane(ref: str, verb: str) -> StoredLane:
    found = find_lane(ref)
    if found.run.settings.flow == BACKLOG and not found.scope:
        raise BadCall(
            f"run {found.ref} is a backlog; name one of its tasks, as in `inspan lane {verb} {found.ref}/TASK`"
        )
    return found


def lane_fields(flags: dict[str, Any]) -> dict[str, Any]:
    """An empty value stands for none, so that a flag can take back a setting."""
    emptied = {"setup": flags.get("setup") or None, "copy": [Path(path) for path in flags.get("copy", ()) if path]}
    return {name: emptied.get(name, value) for name, value in flags.items()}


def _drive_new(run_id: str | None, options: runs.Options, detach: bool, as_json: bool, **flags: Any) -> ExitCode:
    store, spec = flags.pop("store", None), Lane(**lane_fields(flags))
    if not adopts(spec):
        from inspan.backlog.learning import with_context

        spec = asyncio.run(with_context(spec, store, warn=lambda text: complain(f"warning: {text}")))
    stored = create_lane(spec, id=run_id, options=options)
    with taken_back_if_bad(stored):
        return _drive(stored, options, detach, as_json)


def _drive(stored: runs.StoredRun, options: runs.Options, detach: bool, as_json: bool) -> ExitCode:
    return drive_and_report(
        stored, options, as_json=as_json, detach=detach, render=renderer(stored), once_detached=wait_until_tried
    )


def renderer(stored: runs.StoredRun) -> Callable[[Any], None]:
    if stored.settings.flow == BACKLOG:
        from inspan.cli import backlog

        return backlog.renderer(stored)
    return lambda _: _show_report(stored.ref, report_of(StoredLane.of(stored)))


def _show_report(ref: str, report: Report | None) -> None:
    if report is None:
        return
    rows = [
        ("task", report.title),
        ("issue", report.issue and f"#{report.issue}{', which stays open' if report.part_of else ''}"),
        ("branch", f"{report.branch}, for {report.base}"),
        ("adopted", report.adopted),
        ("stage", f"{report.stage} (allowed until {report.until})"),
        ("base", report.trial and not report.trial.passed and "verify fails there"),
        ("worktree", report.worktree),
        *(("saved", ref) for ref in report.saved),
        ("pr", report.pr and report.pr.url),
        ("merged", report.merged and f"{report.base} at {report.merged:.12}"),
    ]
    show("\n".join(f"{label:<9} {one_line(str(value), 1000)}" for label, value in rows if value))
    for revision in report.revisions:
        _show_revision(revision, superseded=revision is not report.revisions[-1])
    if report.stage == "done" and report.shipped != "merge":
        show(f"\nto merge it: inspan lane allow {shlex.quote(ref)} --until merge")


def _show_revision(revision: Revision, *, superseded: bool) -> None:
    rows = [
        ("diff", f"{revision.stat}: {revision.diff_file}" if revision.stat else "none, as the base does this already"),
        ("handoff", revision.summary),
    ]
    if repair := revision.repair:
        rows[:0] = [("for", f"{repair.kind}: {finding}") for finding in repair.findings]
    rows[:0] = [("told", message.text) for message in revision.messages]
    rows += [("file", str(path)) for path in revision.files.values()]
    rows += [("screen", line) for line in (revision.screening.refusal or "").splitlines()]
    rows += [("notice", notice) for notice in revision.screening.notices]
    if proof := revision.verify:
        rows.append(("verify", "pass" if proof.passed else f"fail: {proof.output[-300:]}"))
    for review in revision.reviews:
        rows.append(("review", f"{review.verdict}, by {review.reviewer} ({review.job})"))
        rows += [("", f"- {finding}") for finding in review.findings]
    rows.append(("approved", "yes" if revision.approved else ""))
    if revision.refused is not None:
        rows.append(("refused", revision.refused or "with no reason given"))
    show(f"\n{revision.commit:.12} {revision.origin}{' (superseded)' if superseded else ''}")
    show("\n".join(f"  {label:<8} {one_line(value, 400)}" for label, value in rows if value))
