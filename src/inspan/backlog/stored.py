"""A backlog as a run. What a person has allowed is in its arguments, and its tasks are in a file beside its ledger."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from pathlib import Path
from typing import Any

from inspan import BadCall, runs
from inspan.backlog import FLOW
from inspan.backlog.front_matter import Ceilings
from inspan.backlog.intake import Intake, Sources
from inspan.backlog.learning import store_of
from inspan.backlog.tasks import Fields, Task, Terms
from inspan.backlog.uncommitted import has_edits, status_of
from inspan.lane import Lane, Report
from inspan.lane.planning.workers import refuse_unfit
from inspan.lane.report import VERSION
from inspan.lane.spec import REACH
from inspan.runs import lock
from inspan.runs.settings import with_options
from inspan.workspace import Repository, records
from inspan.workspace.fast_forward import checkout_with

_OF_ONE_LANE = ("task", "issue", "adopt", "pr", "fix", "handoff", "context")
SHARED = {it.name: getattr(Lane, it.name, None) for it in fields(Lane) if it.name not in _OF_ONE_LANE}
"""The fields of `Lane` that a backlog's tasks share, with their defaults."""
_TASKS = "tasks.json"
_LIMITS = ("worker", "concurrency", "max_launches", "max_cost", "max_tokens")


@dataclass(frozen=True)
class Draft:
    """One call, read and checked. Nothing has changed yet."""

    id: str | None
    earlier: runs.StoredRun | None
    args: dict[str, Any]
    tasks: list[Task]
    reports: dict[str, Report]
    options: runs.Options

    @property
    def terms(self) -> Terms:
        return Terms(self.args["lane"], self.args["granted"])

    @property
    def limits(self) -> dict[str, Any]:
        """The run's own settings, as they will be."""
        settings = with_options(self.earlier.settings if self.earlier else runs.Settings(id="", cwd=""), self.options)
        return {name: vars(settings)[name] for name in _LIMITS}

    def store(self, again: Callable[[str], str] | None = None) -> runs.StoredRun:
        """`again` is given the run's id, and returns the command that repeats this call."""
        run = self.earlier or runs.create(FLOW, self.args, id=self.id, options=self.options)
        stored = run.settings.args
        if changed := {name: value for name, value in self.args.items() if value != stored[name]}:
            run.amend(**changed)
        with lock.hold(run.folder):
            tasks = [asdict(task) for task in self.tasks]
            records.save(
                run.folder / _TASKS, tasks=tasks, again=again and again(run.settings.id), is_named=bool(self.id)
            )
        return run


async def draft(
    sources: Sources,
    lane: Fields,
    chosen: Collection[str],
    options: runs.Options,
    warn: Callable[[str], None],
    *,
    id: str | None = None,
    store: Path | None = None,
    daily_cost: float | None = None,
) -> Draft:
    """`lane` has the fields that the tasks share, of which the user has `chosen` some. Workers are given by name."""
    lane, earlier = {**SHARED, **lane}, _backlog_named(id) if id else None
    before = earlier.settings.args if earlier else {}
    repository = await Repository.open(Path(lane["repo"] or "").expanduser().absolute())
    shared = await _shared(lane, sources, repository, before.get("lane"))
    if options.worker is None:  # As the run's worker, the builder can be changed by `resume --worker`.
        options = replace(options, worker=shared["builder"] or (earlier.settings.worker if earlier else None))
        shared["builder"] = None
    known = tasks_of(earlier) if earlier and (earlier.folder / _TASKS).exists() else []
    reports = lanes_in(earlier.status()["reports"]) if earlier else {}
    tasks = await Intake(repository, Ceilings(shared, chosen, options.worker), known, reports, warn).tasks(sources)
    if not (tasks or sources.label or earlier):
        raise BadCall(f"there is no task in {', '.join(map(str, sources.paths))}; write one Markdown file for each")
    if any(task.own.keys() & {"setup", "verify"} for task in tasks) and options.sandbox is not False:
        options = replace(options, confine_commands=True)
    if daily_cost is not None:
        options = replace(options, max_cost=_limit_today(earlier, daily_cost, options.max_cost))
    if shared["until"] == "merge" and not shared["github"]:
        await _warn_of_uncommitted_changes(repository, shared["base"], warn)
    memory = store_of(store, repository.root, warn)
    args = {
        "lane": shared,
        "granted": before.get("granted", {}),
        "store": memory and str(memory.path),
        "title": before.get("title") or sources.title,
    }
    made = Draft(id, earlier, args, tasks, reports, options)
    lanes = {task.scope: made.terms.lane_of(task) for task in tasks}
    unmerged = [
        lanes[it.scope] for it in tasks if not (it.dropped or (it.scope in reports and reports[it.scope].merged))
    ]
    refuse_unfit(unmerged, options, earlier.settings if earlier else None)
    return made


def tasks_of(run: runs.StoredRun) -> list[Task]:
    if (record := records.load(run.folder / _TASKS)) is None:
        raise BadCall(f"run {run.ref} was stopped before it had its tasks; give `inspan backlog` again, with its --id")
    return [Task(**task) for task in record["tasks"]]


def command_of(run: runs.StoredRun) -> str | None:
    """The last call, if it was typed. Only that reads the tasks again: a resume does not."""
    return (records.load(run.folder / _TASKS) or {}).get("again")


def remembered_file(folder: Path) -> str | None:
    """A task's file that is still there, if the user has named the run. Nothing but the run says that it was done."""
    record = records.load(folder / _TASKS) or {}
    files = (task["file"] for task in (record["tasks"] if record.get("is_named") else ()))
    return next((file for file in files if file and Path(file).exists()), None)


def lanes_in(reports: Mapping[str, Any]) -> dict[str, Report]:
    """Those of a status's `reports` that are lanes', by scope."""
    from pydantic import TypeAdapter

    lanes = {scope: it for scope, it in reports.items() if isinstance(it, dict) and it.get("kind") == "lane"}
    if any(it["version"] > VERSION for it in lanes.values()):
        raise BadCall("this backlog was stored by a newer inspan; upgrade to use it")
    return TypeAdapter(dict[str, Report]).validate_python(lanes)


def grant(run: runs.StoredRun, task: Task, changes: dict[str, Any]) -> None:
    """Record what `lane allow` or `lane amend` changes for one task."""
    args, reports = run.settings.args, lanes_in(run.status()["reports"])
    terms, until = Terms(args["lane"], args["granted"]), changes.get("until", "commit")
    for below in (it for it in tasks_of(run) if it.name in task.after):
        is_merged = below.scope in reports and reports[below.scope].merged
        if not is_merged and REACH.index(terms.lane_of(below).until) < REACH.index(until):
            first = f"inspan lane allow {shlex.quote(f'{run.ref}/{below.name}')} --until {until}"
            raise BadCall(f"{task.name} is built on {below.name}, which would ship with it; first: {first}")
    key = task.scopes[0]
    run.amend(granted={**terms.granted, key: {**terms.granted.get(key, {}), **changes}})


def _backlog_named(id: str) -> runs.StoredRun | None:
    if not (run := next((it for it in runs.list_runs() if it.folder.name == id), None)):
        return None
    if (flow := run.settings.flow) != FLOW:
        raise BadCall(f"run {id} exists, with the workflow {flow}; choose another --id")
    return run


async def _shared(lane: Fields, sources: Sources, repository: Repository, before: Fields | None) -> dict[str, Any]:
    """The base is named once, so that it does not follow the user from branch to branch."""
    github = not sources.paths or any(it["github"] or it["until"] == "pr" for it in (lane, before) if it)
    base = lane["base"] or (before and before["base"])
    if not (base or github or (base := await repository.git("branch", "--show-current"))):
        raise BadCall(f"cannot tell which branch of {repository.root} the tasks are for; name it with --base")
    lists = {name: list(map(str, lane[name])) for name in ("copy", "reviewers")}
    shared = {**lane, **lists, "repo": str(repository.root), "base": base, "github": github}
    for name in ("repo", "base"):
        if before and shared[name] != before[name]:
            raise BadCall(f"that backlog has another --{name}, {before[name] or 'the default'}; choose another --id")
    return shared


async def _warn_of_uncommitted_changes(repository: Repository, base: str, warn: Callable[[str], None]) -> None:
    """Now, while the person is here. In the morning they would find nothing merged."""
    if has_edits(await status_of(repository, base)):
        checkout = await checkout_with(repository, base)
        warn(f"{checkout} has uncommitted changes; no task can merge into {base} until you commit or stash them")


def _limit_today(run: runs.StoredRun | None, daily: float, ever: float | None) -> float:
    """From the ledger, so that a second call on one day is given no more."""
    midnight = time.mktime(date.today().timetuple())
    spent = sum(it["cost"] or 0 for it in (run.launches() if run else ()) if it["started"] < midnight)
    return round(spent + daily if ever is None else min(spent + daily, ever), 10)
