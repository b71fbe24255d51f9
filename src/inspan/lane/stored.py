"""A lane as a run of its own."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from inspan import BadCall, Fallback, Run, Worker, open_run, runs
from inspan.lane.flow import run_lane
from inspan.lane.github import GitHub, GitHubError
from inspan.lane.planning.trial import try_commands
from inspan.lane.planning.workers import refuse_unfit
from inspan.lane.report import VERSION, Report
from inspan.lane.spec import FLOW, ONE_SOURCE, Lane, Until, as_worker, exceeds, uses_github
from inspan.workspace import Repository

_POLL = 0.1


@dataclass(frozen=True)
class StoredLane:
    """A lane that is a run of its own, or one scope of a run."""

    run: runs.StoredRun
    spec: Lane
    save: Callable[[dict[str, Any]], None]
    """Records new values for some fields of `spec`."""
    scope: str = ""

    @classmethod
    def of(cls, run: runs.StoredRun) -> StoredLane:
        if (settings := run.settings).flow != FLOW:
            raise BadCall(f"run {run.ref} is not a lane; see it with `inspan status {run.ref}`")
        return cls(run, spec_from(settings.args), lambda changes: run.amend(**changes))

    @property
    def ref(self) -> str:
        return f"{self.run.ref}/{self.scope}".removesuffix("/")

    @property
    def prefix(self) -> str:
        return self.scope and f"{self.scope}/"

    def launches(self) -> list[dict[str, Any]]:
        return [it for it in self.run.launches() if it["job"].startswith(self.prefix)]


async def lane(run: Run, **args: Any) -> Report:
    """The workflow of every stored lane. Its address and its arguments are part of the stored format."""
    return await run_lane(run, spec_from(args))


def create_lane(spec: Lane, *, id: str | None = None, options: runs.Options | None = None) -> runs.StoredRun:
    """Store a lane without starting it. Workers are stored by name."""
    if spec.task is not None and spec.issue is not None:  # On a command line, that is more likely a slip.
        raise BadCall(ONE_SOURCE)
    options = options or runs.Options()
    builder, *reviewers = map(_name, (spec.builder, *spec.reviewers))
    if options.worker is None:  # As the run's worker, the builder can be changed by `resume --worker`.
        builder, options = None, replace(options, worker=builder)
    repo = Path(spec.repo or options.workdir or "").expanduser().absolute()
    args = vars(spec) | {"repo": repo, "builder": builder, "reviewers": reviewers}
    stored = None
    with suppress(BadCall):  # The same call resumes a lane that was stored before some of today's options were.
        if id and (stored := runs.find(id).settings).flow == FLOW:
            unset = {field.name for field in fields(Lane) if (args[field.name] or None) == (field.default or None)}
            args = {name: value for name, value in args.items() if name in stored.args or name not in unset}
            args.pop("context", None)  # Another context makes no other lane.
            args |= {name: value for name, value in stored.args.items() if name == "context"}
    refuse_unfit([spec], options, stored)
    return runs.create(FLOW, args, id=id, options=options)


async def allow(
    lane: StoredLane, *, until: Until | None = None, rounds: int | None = None, repairs: int | None = None
) -> None:
    """Widen a stored lane's authority, on the record. It goes further when it is next resumed."""
    runs.refuse_inside_launch("widen a lane's authority")
    asked: dict[str, Any] = {"until": until, "rounds": rounds, "repairs": repairs}
    if not (changes := {name: value for name, value in asked.items() if value is not None}):
        raise BadCall("say what to allow: --until pr, --until merge, --rounds N or --repairs N")
    before, after = lane.spec, replace(lane.spec, **changes)
    if exceeds(before, after.until) or before.rounds > after.rounds or before.repairs > after.repairs:
        raise BadCall(
            f"lane {lane.ref} already has --until {before.until} --rounds {before.rounds} --repairs {before.repairs}, "
            f"and `allow` only widens; to stop it: inspan cancel {lane.run.ref}"
        )
    if uses_github(after) and not uses_github(before):  # This cannot be taken back, and rules out a local merge.
        try:
            await GitHub(await Repository.open(Path(before.repo or ""))).gh()
        except GitHubError as error:
            raise BadCall(f"{error}, or merge locally: inspan lane allow {lane.ref} --until merge") from None
    if after != before:
        lane.save(changes | {"github": uses_github(before)})


async def amend(
    lane: StoredLane,
    *,
    options: runs.Options | None = None,
    watch: Callable[[runs.Progress], None] | None = None,
    **changes: Any,
) -> runs.Options:
    """Change a stored lane's `verify`, `setup`, `copy` or `reviewers`, on the record. Its work stays.

    New commands are tried in its sandbox, as `options` change that.

    Returns the options to resume it with: they have what was judged in the old way judged again, with no new build.
    """
    runs.refuse_inside_launch("change how a lane is judged")
    if not changes:
        raise BadCall("say what to change: --verify, --setup, --copy or --reviewer")
    run, before, report = lane.run, lane.spec, report_of(lane)
    after = replace(before, **changes)
    if report and report.merged:
        raise BadCall(f"lane {lane.ref} is merged, so there is nothing left to judge; start another")
    if run.has_controller or run.has_workers:
        raise BadCall(f"run {run.ref} is at work; stop it, which keeps its files: inspan cancel {run.ref}")
    # Only hosts need have the tools, and the lane tries its commands there before it pays a builder.
    if changes.keys() - {"reviewers"} and not run.settings.temporal:
        sandbox = run.sandbox_for_commands(options)
        with tempfile.TemporaryDirectory() as folder:
            async with open_run(Path(folder, "trial"), workdir=before.repo, watch=watch, **sandbox) as trial:
                await try_commands(trial, after, report)
    reviewers = [_name(worker) for worker in after.reviewers]
    lane.save(changes | ({"reviewers": reviewers} if "reviewers" in changes else {}))
    replaced = [seat for seat, pair in enumerate(zip_longest(before.reviewers, reviewers), 1) if pair[0] != pair[1]]
    under_review = report and report.stage != "build" and len(report.revisions)
    jobs = {it["job"] for it in lane.launches()} & {f"{lane.prefix}review-{under_review}/{seat}" for seat in replaced}
    return runs.Options(redo=sorted(jobs), recheck=True)


def wait_until_tried(run: runs.StoredRun, has_begun: Callable[[Any], bool] = bool) -> None:
    """After a `detach`: returns once the lane has tried its commands, or has stopped. Raises its refusal.

    `has_begun` tells the first from the run's value.
    """
    while run.has_controller and not has_begun(run.value()):
        time.sleep(_POLL)
    if not has_begun(run.value()) and (blocker := run.summary()["blocker"]) and blocker["kind"] == "error":
        raise BadCall(blocker["message"])


def report_of(lane: StoredLane) -> Report | None:
    """The latest report of a stored lane, or None if it has not begun."""
    from pydantic import TypeAdapter

    if (value := lane.run.value(lane.scope)) is None:
        return None
    if value["version"] > VERSION:
        raise BadCall(f"lane {lane.ref} was stored by a newer inspan; upgrade to read it")
    return TypeAdapter(Report).validate_python(value)


def spec_from(args: dict[str, Any]) -> Lane:
    """From stored arguments. One that is not known here may be a limit, so it is never passed over."""
    if unknown := args.keys() - {field.name for field in fields(Lane)}:
        raise BadCall(f"this lane has options of a newer inspan ({', '.join(sorted(unknown))}); upgrade to use it")
    return Lane(**args)


def _name(worker: Worker | Fallback | str | None) -> str | None:
    parsed = as_worker(worker)
    return parsed.name if parsed else None
