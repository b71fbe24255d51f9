"""The commands that delete: rm and gc."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from inspan import BadCall, InspanError, runs
from inspan._figures import duration, size
from inspan._flag_values import seconds_in
from inspan.cli.flags import json_flag, runs_argument
from inspan.cli.output import ExitCode, complain, exit_code_of, one_line, show, show_json
from inspan.runs.places import checkouts_folder, stores_folder

if TYPE_CHECKING:
    from inspan.runs.upkeep import Item

Json = dict[str, Any]


@click.command()
@runs_argument
@json_flag
def rm(refs: tuple[str, ...], as_json: bool) -> ExitCode:
    """Delete runs, with their ledgers, logs and output files. If a name is not a run's, none is deleted.

    \b
    Example:
      inspan rm digest-3fa9c2 digest-81c0de
    """
    try:
        chosen = dict.fromkeys(map(runs.find, refs))
    except BadCall as error:
        raise BadCall(f"{error}{'. Nothing was deleted' * (len(refs) > 1)}") from None
    removed, code = [], ExitCode.DONE
    for run in chosen:
        try:
            kept = run.remove()
        except InspanError as error:
            complain(str(error))
            code = code or exit_code_of(error)
            continue
        removed.append({"removed": run.ref})
        complain("\n".join((f"run {run.ref} is deleted", *dict.fromkeys([*kept, *_remove_checkouts(run)]))))
    if removed and stores_folder().exists():
        from inspan.workspace.applying import sweep

        sweep()
    if as_json and (removed or len(refs) > 1):
        show_json({"runs": removed} if len(refs) > 1 else removed[0])
    return code


def _remove_checkouts(run: runs.StoredRun) -> list[str]:
    """Those of a user's own workflow, which has no descriptor to say so."""
    if not any(checkouts_folder().glob("*")):
        return []
    from inspan.workspace.worktrees import remove_checkouts

    try:
        return asyncio.run(remove_checkouts(run.folder))
    except (InspanError, OSError) as error:
        return [f"its checkouts and branches stay: {error}"]


def _age(ctx: click.Context, param: click.Parameter, text: str) -> float:
    """A bare 30 is refused: it would mean seconds, to someone who meant days."""
    if text.lower() in ("0", "0s", "0m", "0h", "0d"):
        return 0
    try:
        if text[-1:].isalpha():
            return seconds_in(text)
    except ValueError:
        pass
    raise click.BadParameter(f"{text!r:.100} is not an age with its unit, as 30d, 12h or 90m; 0 is any age")


@click.command()
@click.option("--older-than", "age", default="30d", callback=_age, metavar="AGE", help="30d at first; 0 for any age.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@json_flag
def gc(age: float, dry_run: bool, as_json: bool) -> ExitCode:
    """Delete old finished runs, checkouts and caches. Unfinished runs stay, and so does every only copy of work.

    \b
    Example:
      inspan gc --older-than 14d --dry-run
    """
    from inspan.runs.upkeep import carry_out
    from inspan.workspace.stores import locked

    with locked(runs.home()) if runs.home().exists() else nullcontext():  # One gc at a time.
        report = carry_out(_survey(time.time() - age), dry_run=dry_run)
    show_json(report | {"older_than": age}) if as_json else _show(report, age)
    return ExitCode.FAILED if report["failed"] else ExitCode.DONE


def _survey(before: float) -> list[Item]:
    """The runs come first: what else may go follows from which of them do."""
    from inspan.lane.planning import claims
    from inspan.runs import caches, upkeep
    from inspan.workspace import upkeep as workspace

    survey = upkeep.Survey(before)
    stored = upkeep.stored_runs(survey, workspace.work_left_by)
    repositories = asyncio.run(workspace.repositories(survey))
    return [
        *upkeep.leftovers(survey),
        *stored,
        *asyncio.run(workspace.leftovers(survey, repositories)),
        *(item for repository in repositories for item in claims.leftovers(survey, repository)),
        *caches.leftovers(survey),
        *upkeep.unrecorded(),  # Last, when there is most room.
    ]


def _show(report: Json, age: float) -> None:
    from inspan.runs.upkeep import RECENT

    would = report["dry_run"]
    recent = [it for it in report["kept"] if it["reason"] == RECENT]
    sections = {
        "Would remove" if would else "Removed": report["removed"],
        "Would keep" if would else "Kept": [it for it in report["kept"] if it["reason"] != RECENT],
        "Could not remove": report["failed"],
    }
    for title, entries in sections.items():
        if entries:
            show("\n".join((f"{title}:", *map(_line, entries), "")))
    if recent:
        counts = ", ".join(f"{kind} {count:,}" for kind, count in Counter(it["kind"] for it in recent).items())
        show(f"Newer than {duration(age)}: {size(sum(it['bytes'] for it in recent))} ({counts}).")
    show(f"{'Would free' if would else 'Freed'} {size(report['freed'])}.")


def _line(entry: Json) -> str:
    line = f"  {size(entry['bytes']):>8}  {entry['kind']} {entry['name']}"
    why = f": {one_line(entry['reason'], 1000)}" if entry["reason"] else ""
    return line + why + (f" (to delete it: {entry['next']})" if entry["next"] else "")
