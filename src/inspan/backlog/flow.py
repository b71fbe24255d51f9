"""The workflow of every backlog. Its address and its arguments are part of the stored format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspan import Fail, Run, runs
from inspan.backlog import learning, stored
from inspan.backlog.board import Board, Publisher
from inspan.backlog.entry import Entry
from inspan.backlog.files import TaskFiles
from inspan.backlog.purse import Purse
from inspan.backlog.schedule import Schedule
from inspan.backlog.tasks import Terms
from inspan.lane.abandoning import abandon
from inspan.memory import Store


async def backlog(run: Run, lane: dict[str, Any], granted: dict[str, Any], store: str | None, title: str) -> Board:
    own, terms = runs.find(run.folder), Terms(lane, granted)
    settings, reports = own.settings, own.status()["reports"]
    lanes, memory = stored.lanes_in(reports), Store(store) if store and Path(store).is_dir() else None
    files = TaskFiles(tasks := stored.tasks_of(own), Path(lane["repo"]))
    entries = [Entry(run, task, terms.lane_of(task), lanes.get(task.scope), files) for task in tasks]
    reviewer = next(iter(lane["reviewers"]), None)
    lessons = memory and learning.Lessons(run, memory, reviewer, reports.get(learning.Lessons.SCOPE))
    board = Board(tasks=[it.row for it in entries], lessons=lessons.proposed if lessons else [])
    publisher, purse = Publisher(run, board), Purse(run, settings.budget)
    schedule = Schedule(run, entries, settings.concurrency, purse, memory, publisher.soon)

    async def learn() -> None:
        if lessons:
            begun = [(it.row.scope, it.row.lane) for it in entries if it.row.lane]
            texts = {name: text for scope, report in begun for name, text in learning.setbacks(run, scope, report)}
            await lessons.draw(texts, affordable=purse.covers_a_launch)

    wanted = {it.task.scope for it in entries if not it.task.dropped}
    for scope, report in lanes.items():
        holds_something = report.worktree or (report.issue and not report.merged)
        if scope not in wanted and holds_something and not own.has_workers:
            await abandon(run.scope(scope), report)
    try:
        publisher.now()
        await schedule.drive(at_rest=learn)
    finally:
        publisher.now()
    if schedule.refusal:
        raise schedule.refusal
    if schedule.base_is_broken:
        message = "verify fails on the base, and no builder has got past that, so no further task is started"
        await run.block("base", f"{message}. Mend the base, or give `inspan backlog` another --verify")
    await _require_all_shipped(run, entries, stored.command_of(own))
    return board


async def _require_all_shipped(run: Run, entries: Sequence[Entry], command: str | None) -> None:
    short = [it.row for it in entries if not (it.has_shipped or it.task.dropped)]
    counts = ", ".join(f"{count} {state}" for state, count in Counter(it.state for it in short).items())
    again = f"the same `inspan backlog` command, with --id {run.id}"
    if lost := [it for it in short if it.state != "waiting"]:
        first = next((it for it in lost if it.next), lost[0])
        cure = "" if first.next else f": {first.reason}. Bring that back or take it out of `after`, and give {again}"
        raise Fail(f"of {len(entries)} tasks, {counts}; the first is {first.name}{cure}", first.next or command)
    if short:
        await run.block("issue", f"{short[0].name}: {short[0].reason}. When that is closed, give {again}", command)
