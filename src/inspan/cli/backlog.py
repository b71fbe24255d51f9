"""`inspan backlog`."""

from __future__ import annotations

import asyncio
import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from inspan import runs
from inspan._figures import money
from inspan.backlog import stored
from inspan.backlog.board import state_of
from inspan.backlog.descriptor import result
from inspan.backlog.intake import Sources
from inspan.cli.control import drive_and_report, taken_back_if_bad
from inspan.cli.flags import COST, store_option
from inspan.cli.guards import verify_option
from inspan.cli.lane import VERIFY_HELP, all_comments_flag, lane_fields, lane_options
from inspan.cli.output import ExitCode, complain, one_line, show, show_json, show_table
from inspan.lane.descriptor import alarms
from inspan.lane.stored import wait_until_tried
from inspan.runs.shipped import Json


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--label", metavar="NAME", help="Take the open GitHub issues that have this label.")
@click.option("--issue", "issues", type=click.IntRange(1), metavar="N...", multiple=True, help="Take these issues.")
@all_comments_flag
@verify_option(VERIFY_HELP)
@store_option
@lane_options
@click.option("--take-over", is_flag=True, help="Count launches that began elsewhere as lost.")
@click.option("--dry-run", is_flag=True, help="Print the order and the settings, and change nothing.")
@click.option("--daily-cost", type=COST, help="Limit the cost of each calendar day, for a call that cron repeats.")
def backlog(
    paths: tuple[str, ...],
    label: str | None,
    issues: tuple[int, ...],
    run_id: str | None,
    options: runs.Options,
    detach: bool,
    as_json: bool,
    store: Path | None,
    daily_cost: float | None,
    dry_run: bool,
    take_over: bool,
    **flags: Any,
) -> ExitCode:
    """Build, review and ship many tasks as one run. A task is a Markdown file, or a GitHub issue.

    With the same --id, it takes up new tasks and repeats no finished one.

    \b
    Example:
      inspan backlog tasks/ --verify "pytest -q" --until merge --max-cost 40 --id night
    """
    if issues and all(word.isdecimal() for word in paths):  # As in --issue 12 13 14.
        issues, paths = (*issues, *map(int, paths)), ()
    context = click.get_current_context()
    draft = asyncio.run(
        stored.draft(
            Sources([*map(Path, paths)], label, issues),
            lane_fields(flags),
            chosen=[name for name in flags if context.get_parameter_source(name) is not ParameterSource.DEFAULT],
            options=replace(options, take_over=take_over),
            warn=lambda text: complain(f"warning: {text}"),
            id=run_id,
            store=store,
            daily_cost=daily_cost,
        )
    )
    if dry_run:
        (show_json if as_json else _show_plan)(_plan(draft))
        return ExitCode.DONE
    run = draft.store(again=lambda id: _as_typed([] if run_id else ["--id", id]))
    with taken_back_if_bad(run):
        return drive_and_report(
            run, draft.options, as_json=as_json, detach=detach, render=renderer(run), once_detached=_wait_for_a_lane
        )


def _wait_for_a_lane(run: runs.StoredRun) -> None:
    wait_until_tried(run, lambda board: bool(board) and any(task["lane"] for task in board["tasks"]))


def _as_typed(more: list[str]) -> str:
    words = ["inspan", "backlog", *more, *sys.argv[sys.argv.index("backlog", 1) + 1 :]]
    return f"cd {shlex.quote(str(Path.cwd()))} && {shlex.join(words)}"


def renderer(run: runs.StoredRun) -> Callable[[Json], None]:
    return lambda board: _show_board(run.ref, board)


def show_tasks(board: Json) -> None:
    rows = [(it["name"], it["state"], money(it["cost"]), _outcome(it)) for it in board["tasks"]]
    show_table(("TASK", "STATE", "COST", "RESULT"), rows)


def _show_board(ref: str, board: Json) -> None:
    tasks = board["tasks"]
    show_tasks(board)
    for task in tasks:
        if task["next"]:
            show(f"\n{task['name']}: {task['reason']}\nnext: {task['next']}")
    show(f"\n{result(board)}")
    if any(task["state"] in ("committed", "pr") for task in tasks):
        show(f"to merge them: inspan lane allow {shlex.quote(ref)} --until merge")
    if board["lessons"]:
        show(f"proposed as notes: {one_line(', '.join(board['lessons']))}; review them with `inspan memory inbox`")


def _outcome(task: Json) -> str:
    if task["reason"] or not (lane := task["lane"]):
        return one_line(task["reason"] or "", 100)
    unmerged = lane["pr"]["url"] if lane["pr"] else lane["branch"]
    return "; ".join([f"{lane['base']} at {lane['merged']:.12}" if lane["merged"] else unmerged, *alarms(lane)])


def _plan(draft: stored.Draft) -> dict[str, Any]:
    shared, tasks = draft.args["lane"], []
    for task in draft.tasks:
        lane, report = vars(draft.terms.lane_of(task)), draft.reports.get(task.scope)
        own = {name: lane[name] for name in shared if lane[name] != shared[name]}
        state = "skipped" if task.dropped else state_of(report) if report else "new"
        after = [*task.after, *task.outside]
        tasks.append({"name": task.name, "title": task.title, "state": state, "after": after, "settings": own})
    return {"settings": shared | draft.limits, "tasks": tasks}


def _show_plan(plan: dict[str, Any]) -> None:
    show("\n".join(_as_flags(plan["settings"])))
    for place, task in enumerate(plan["tasks"], 1):
        state = "" if task["state"] == "new" else f" ({task['state']})"
        show(f"\n{place}. {task['name']}{state}: {task['title']}")
        for line in _as_flags({"after": task["after"], **task["settings"]}):
            show(f"   {line}")


def _as_flags(settings: dict[str, Any]) -> list[str]:
    def words(value: Any) -> str:
        return ", ".join(map(str, value)) if isinstance(value, list) else "yes" if value is True else str(value)

    given = {name: value for name, value in settings.items() if value or type(value) in (int, float)}
    return [f"{name.replace('_', '-')}: {one_line(words(value), 1000)}" for name, value in given.items()]
