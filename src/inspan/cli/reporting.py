"""The commands that only read a run: status, wait and logs."""

from __future__ import annotations

import json
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

import click

from inspan import BadCall, Usage, runs
from inspan._figures import money
from inspan.backlog import FLOW as BACKLOG
from inspan.cli.decisions import answer_hint, shown_parts
from inspan.cli.flags import SECONDS, json_flag, names_in_status, run_argument
from inspan.cli.output import ExitCode, inert, one_line, show, show_json, show_table, spending
from inspan.cli.overview import need_in_words, show_all
from inspan.core.model.worker import Event
from inspan.core.seams.readable import INDENT, describe_event
from inspan.runs.allowances import in_words
from inspan.runs.logs import LaunchLog
from inspan.runs.outlook import in_one_line
from inspan.runs.settings import opened

Json = dict[str, Any]

_USAGE_FIELDS = [field.name for field in fields(Usage)]
_LISTED_JOBS = 200
_FOLLOW_POLL = 0.2
_EXIT_CODES = {
    "done": ExitCode.DONE,
    "failed": ExitCode.FAILED,
    "exhausted": ExitCode.EXHAUSTED,
    "cancelled": ExitCode.INTERRUPTED,
}


@click.command()
@run_argument(required=False)
@click.option("--here", is_flag=True, help="List only the runs of this checkout, or of this folder outside one.")
@click.option(
    "--since", type=SECONDS, metavar="TIME", help="List only the runs that were at work in the last 12h, say."
)
@json_flag
def status(ref: str | None, here: bool, since: float | None, as_json: bool) -> None:
    """Show what needs you and what has come of every run, or where one run stands.

    \b
    Example:
      inspan status --here --since 12h
    """
    if ref is None:
        show_all(here=here, since=since, as_json=as_json)
    elif here or since:
        raise BadCall("--here and --since choose among all runs; leave them out, or leave out the run")
    else:
        report = runs.find(ref).status()
        show_json(report) if as_json else _show_run(report)


@click.command()
@run_argument()
@json_flag
def wait(ref: str, as_json: bool) -> ExitCode:
    """Wait until a run stops, and exit as it did; with 3 if its controller was killed. Ctrl-C leaves it running.

    \b
    Example:
      inspan wait digest-3fa9c2 && make publish
    """
    run = runs.find(ref)
    while (code := _exit_code_once_stopped(run)) is None:
        time.sleep(_FOLLOW_POLL)
    if as_json:
        show_json(run.status())
    else:
        overview = run.overview()
        show("\n".join([in_one_line(overview | {"needs": []}), *map(need_in_words, overview["needs"])]))
    return code


def _exit_code_once_stopped(run: runs.StoredRun) -> ExitCode | None:
    if run.has_controller:
        return None
    with opened(run.folder) as (ledger, _):
        ending = ledger.get("ending")
    if not ending:
        return None if run.has_controller else ExitCode.WAITING
    return ExitCode.BAD_CALL if ending.get("bad_call") else _EXIT_CODES.get(ending["state"], ExitCode.WAITING)


def _show_run(report: Json) -> None:
    running = sum(launch["ended"] is None for job in report["jobs"] for launch in job["launches"])
    unsettled = f"; {running:,} more not yet counted" if running else ""
    show(f"run {report['id']} is {report['state']}: {spending(report['usage'])}{unsettled}")
    show("; ".join(filter(None, (one_line(report["title"]), report["result"], f"in {report['project']}"))))
    show(in_words(report["sandbox"]))
    if jobs := report["jobs"]:
        listed = (
            jobs if len(jobs) <= _LISTED_JOBS else [job for job in jobs if job["state"] not in ("accepted", "pending")]
        )
        show("")
        show_table(("JOB", "STATE", "LAUNCHES", "COST", "NOTE"), [_job_row(job) for job in listed[:_LISTED_JOBS]])
        if len(jobs) > _LISTED_JOBS:
            counts = ", ".join(f"{count:,} {state}" for state, count in Counter(job["state"] for job in jobs).items())
            show(f"In all: {counts}. --json lists every job.")
    if report["flow"] == BACKLOG and report["value"]:
        from inspan.cli.backlog import show_tasks

        show("")
        show_tasks(report["value"])
    for wait in report["locks"]:
        show(one_line(f"{wait['waiter']} waits for the lock {wait['name']!r}, which {wait['holder']} holds", 1000))
    for place, scope in _queued(report):
        show(f"{one_line(scope)} is at place {place} in the merge queue")
    for decision in report["decisions"]:
        show(f"\ndecision {decision['name']}: {decision['question']} [{answer_hint(decision['schema'])}]")
        show("\n".join([*shown_parts(decision), f"digest: {decision['digest']}"]))
    blocker, decided = report["blocker"], {decision["name"] for decision in report["decisions"]}
    for need in report["needs"]:
        if need["subject"] and not (need["subject"] in decided and blocker and need["next"] == blocker["next"]):
            show(f"\n{need_in_words(need)}")
    if blocker:
        show(f"\n{blocker['message']}\nnext: {blocker['next']}")


def _queued(report: Json) -> list[tuple[int, str]]:
    """The lanes in its scopes. A killed run has left the queue, though its reports do not say so."""
    scopes = report["reports"].items() if report["state"] == "running" else ()
    lanes = ((it.get("place"), scope) for scope, it in scopes if isinstance(it, dict) and it.get("kind") == "lane")
    return sorted((place, scope) for place, scope in lanes if isinstance(place, int))


def _job_row(job: Json) -> list[str]:
    launches = job["launches"]
    costs = [launch["cost"] for launch in launches if launch["cost"] is not None]
    denied = dict.fromkeys(tool for launch in launches for tool in launch["denied"])
    notes = [f"denied: {', '.join(denied)}" if denied else ""]
    if launches:
        last = launches[-1]
        notes.append(last["reason"] if last["ended"] or not last["host"] else f"on {last['host']}")
    outcomes = ", ".join(launch["outcome"] or "…" for launch in launches[-4:])
    cost = money(sum(costs) if costs else None, any(launch["estimated"] for launch in launches))
    return [job["name"], job["state"], "…, " * (len(launches) > 4) + outcomes, cost, "; ".join(filter(None, notes))]


@click.command()
@run_argument()
@click.argument("job", required=False, shell_complete=names_in_status("jobs"))
@click.option("-f", "--follow", is_flag=True, help="Keep showing new output until the run stops.")
@click.option("--raw", is_flag=True, help="Print each worker's own stdout and stderr.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each event.")
def logs(ref: str, job: str | None, follow: bool, raw: bool, as_json: bool) -> None:
    """Show what a run's workers said and did, in the same words for every harness.

    JOB may be a scope, and RUN a backlog's RUN/TASK.

    \b
    Example:
      inspan logs digest-3fa9c2 summarise/intro.md -f
    """
    if raw and as_json:
        raise BadCall("--raw prints a worker's own bytes, which need not be JSON; pass one of --raw and --json")
    from inspan.backlog.address import find_task

    run, prefix = find_task(ref)
    job = prefix + job.removeprefix(prefix) if job else prefix.removesuffix("/") or None
    open_logs: dict[str, LaunchLog] = {}
    settled: set[str] = set()
    shown: set[int] = set()
    while True:
        more = follow and (run.has_controller or run.has_live_launch)
        launches, messages = run.launches(job), {it["id"]: it for it in run.messages()}
        for launch in launches:
            if launch["id"] in settled:
                continue
            began = launch["id"] not in open_logs
            log = LaunchLog(run.folder, launch["job"], launch["id"]) if began else open_logs[launch["id"]]
            if raw:
                _copy(log)
            else:
                new = [messages[it] for it in launch["messages"] if began and it in messages]
                _print_entries(_told(new, launch, shown), as_json)
                _print_launch(launch, log, as_json, began=began, ended=not more or launch["ended"] is not None)
            open_logs[launch["id"]] = log
            if launch["outcome"]:
                settled.add(launch["id"])
                del open_logs[launch["id"]]
        if not raw:
            _print_entries(_told((it for it in messages.values() if _concerns(it, job)), None, shown), as_json)
        sys.stdout.flush()
        if not more:
            return
        time.sleep(_FOLLOW_POLL)


def _print_entries(entries: Iterable[Json], as_json: bool) -> None:
    for entry in entries:
        line = f"{one_line(entry['job'])}: {entry['line']}" if entry["job"] else entry["line"]
        print(json.dumps(entry) if as_json else inert(line))


def _told(messages: Iterable[Json], launch: Json | None, shown: set[int]) -> Iterator[Json]:
    """Each message once: before the launch that got it, or else after all that there are."""
    for message in messages:
        if message["id"] not in shown:
            shown.add(message["id"])
            about = {"job": launch["job"] if launch else message["to"], "launch": launch and launch["id"]}
            line = "told: " + message["text"].replace("\n", "\n    ")
            yield about | {"tool": None, "usage": None, "kind": "told", "text": message["text"], "line": line}


def _concerns(message: Json, job: str | None) -> bool:
    return job is None or f"{message['to']}/".startswith(f"{job.removesuffix('/')}/")


def _print_launch(launch: Json, log: LaunchLog, as_json: bool, *, began: bool, ended: bool) -> None:
    about = {"job": launch["job"], "launch": launch["id"], "tool": None, "usage": None}
    if began:
        text = f"attempt {launch['attempt']}, {launch['worker']}" + (f", on {launch['host']}" if launch["host"] else "")
        text += ", by hand" * launch["by_hand"]
        _print_entries(
            [about | {"kind": "launched", "text": text, "line": f"launched {launch['id']}: {text}"}], as_json
        )
    if as_json:
        _print_entries((about | _fields(event) for event in log.events(ended=ended)), as_json)
    else:
        job = f"\n{one_line(launch['job'])}: "
        for block in filter(None, log.text(ended=ended)):
            named = ("\n" + inert(block)[:-1]).replace("\n", job).replace(job + INDENT[1:], INDENT)
            print(named[1:])
    if outcome := launch["outcome"]:
        line = ": ".join(filter(None, (outcome, launch["reason"].replace("\n", INDENT))))
        _print_entries(
            [about | {"kind": "settled", "outcome": outcome, "text": launch["reason"], "line": line}], as_json
        )


def _fields(event: Event) -> Json:
    usage = event.usage and {field: getattr(event.usage, field) for field in _USAGE_FIELDS}
    line = describe_event(event).replace("\n", INDENT)
    return {"kind": event.kind, "text": event.text, "tool": event.tool, "usage": usage, "line": line}


def _copy(log: LaunchLog) -> None:
    for name, stream in (("stdout", sys.stdout), ("stderr", sys.stderr)):
        for chunk in log.raw(name):  # type: ignore[arg-type]
            stream.buffer.write(inert(chunk.decode(errors="replace")).encode() if stream.isatty() else chunk)
        stream.buffer.flush()
