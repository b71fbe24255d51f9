"""The commands for after work, which fill the inbox: plan, sessions, read, adopt and distill."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspan.cli.flags import CLUSTER, LIMITS, SANDBOX, detach_flag, id_option, json_flag, run_options
from inspan.cli.memory.shared import (
    counted,
    indented,
    semantic_flag,
    show_list,
    show_what_is_left,
    warn_of_lost_stores,
    with_store,
)
from inspan.cli.output import ExitCode, complain, show, show_json, show_table
from inspan.memory.project import ProjectStore

if TYPE_CHECKING:
    from inspan.memory.inbox.handoffs import Planned
    from inspan.runs import Options, StoredRun

_RESULTS = {
    "staged": "staged",
    "waiting": "in the inbox already",
    "kept": "not staged: it was kept before",
    "skipped": "not staged: it was skipped before",
    None: "not staged",
}


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option("--task", metavar="TEXT", help="Also print the context pack for this task.")
@click.option("--stage", is_flag=True, help="Put the candidates in the inbox.")
@with_store
@semantic_flag
@json_flag
def plan(store: ProjectStore, files: tuple[Path, ...], task: str | None, stage: bool, as_json: bool) -> ExitCode:
    """Turn handoff notes into candidates. Exits 1 if no file could be used.

    \b
    Example:
      inspan memory plan handoff.md --task "finish the uploader" --stage
    """
    result = store.plan(files, task=task, stage=stage)
    if as_json:
        show_json(asdict(result))
    else:
        parts = [result.context.markdown().rstrip()] if result.context else []
        parts += map(_planned, result.candidates)
        show("\n\n".join(parts + [f"Blocked: {each.source}: {each.reason}" for each in result.blockers]))
    return ExitCode.DONE if result.candidates else ExitCode.FAILED


@click.command()
@click.argument("names", metavar="[SESSION]...", nargs=-1)
@click.option("--live", is_flag=True, help="Also list conversations that may still be going on.")
@with_store
@json_flag
def sessions(store: ProjectStore, names: tuple[str, ...], live: bool, as_json: bool) -> None:
    """List this project's transcripts, and how much of each is read.

    \b
    Example:
      inspan memory sessions
    """
    found = store.sessions(*names, live=live)
    if as_json:
        show_list("sessions", found)
    elif found:
        rows = [
            (
                each.id,
                each.harness,
                "live" if each.live else time.strftime("%Y-%m-%d %H:%M", time.localtime(each.modified)),
                f"{each.read_lines}/{each.lines}",
                str(each.passed_lines),
                each.title,
            )
            for each in found
        ]
        show_table(("session", "agent", "modified", "read", "passed", "first prompt"), rows)
    else:
        complain(f"no saved sessions of {store.project}" + ("" if live else "; --live adds those still going on"))


@click.command()
@click.argument("session")
@click.option("--from", "start", default=1, metavar="LINE", help="The transcript's line to start at.")
@click.option("--max-chars", default=100_000, show_default=True, metavar="N", help="The window's size limit.")
@with_store
@json_flag
def read(store: ProjectStore, session: str, start: int, max_chars: int, as_json: bool) -> None:
    """Print one window of a transcript, as a reader would get it.

    SESSION is an id, the start of one, or a file.

    \b
    Example:
      inspan memory read fdf0587b --from 120
    """
    window = store.read(session, start=start, max_chars=max_chars)
    if as_json:
        show_json(asdict(window))
    else:
        ending = f"More follows: --from {window.line_end + 1}" if window.more else "End of the transcript."
        show(f"Session {window.session}, lines {window.line_start}-{window.line_end}\n\n{window.text}{ending}")


@click.command()
@click.argument("names", metavar="[SESSION]...", nargs=-1)
@with_store
@json_flag
def adopt(store: ProjectStore, names: tuple[str, ...], as_json: bool) -> None:
    """Mark the backlog as passed over, never as read.

    `distill --backlog` then reads only what is added later; `distill SESSION` still reads it all.

    \b
    Example:
      inspan memory adopt
    """
    passed = store.adopt(*names)
    if as_json:
        show_json({"passed": passed})
    else:
        show(f"Passed over {counted(len(passed), 'session')}.")


@click.command()
@click.argument("names", metavar="[SESSION|FILE]...", nargs=-1)
@click.option("--backlog", is_flag=True, help="Read every session of this project that has unread lines.")
@with_store
@id_option
@run_options("workdir", "worker", *LIMITS, *CLUSTER, *SANDBOX)
@detach_flag
@json_flag
def distill(
    store: ProjectStore,
    names: tuple[str, ...],
    backlog: bool,
    run_id: str | None,
    options: Options,
    detach: bool,
    as_json: bool,
) -> ExitCode:
    """Have agents read transcripts and propose notes for the inbox.

    \b
    Example:
      inspan memory distill --backlog --worker claude --max-cost 2
    """
    from inspan.cli.control import drive_and_report, taken_back_if_bad
    from inspan.memory.distilling.workflow import create_run

    def render(report: dict[str, Any]) -> None:
        _show_distilled(report)
        show_what_is_left(store)

    warn_of_lost_stores(store)
    stored = create_run(store.path, names, backlog, id=run_id, options=options)
    with taken_back_if_bad(stored):
        return drive_and_report(stored, options, as_json=as_json, detach=detach, render=render)


def renderer(stored: StoredRun) -> Callable[[dict[str, Any]], None]:
    return _show_distilled


def _show_distilled(report: dict[str, Any]) -> None:
    for each in report["sessions"]:
        repeated = f"; not offered again: {', '.join(each['repeated'])}" if each["repeated"] else ""
        staged = ", ".join(each["staged"]) or "nothing"
        show(f"{each['session']}: read {counted(each['read_lines'], 'line')}, staged {staged}{repeated}")
    if not report["sessions"]:
        show("There is nothing unread.")


def _planned(each: Planned) -> str:
    lines = [
        f"Candidate: {each.title}",
        f"  path: {each.path}{' (adds to the existing note)' if each.updates else ''}",
        f"  tags: {', '.join(each.tags) or 'none'}",
        f"  source: {each.source} (sha256 {each.source_hash})",
        *(f"  {match.label}: {match.path} ({match.score:.2f})" for match in each.duplicates),
        f"\n{indented(each.body)}\n",
        f"  {_RESULTS[each.result]}; next: {each.next}",
    ]
    return "\n".join(lines)


COMMANDS = (plan, sessions, read, adopt, distill)
