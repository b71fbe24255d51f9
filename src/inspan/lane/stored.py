"""A lane as a run of its own."""

from __future__ import annotations

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from inspan import BadCall, Run, runs
from inspan.lane.flow import run_lane
from inspan.lane.github import GitHub, GitHubError
from inspan.lane.report import VERSION, OutOfRounds, Report
from inspan.lane.spec import Lane, Until, as_worker, exceeds, uses_github
from inspan.workspace import Repository

FLOW = "inspan.lane:lane"


async def lane(run: Run, **args: Any) -> Report:
    """The workflow of every stored lane. Its address and its arguments are part of the stored format."""
    spec = spec_from(args)
    try:
        return await run_lane(run, spec)
    except OutOfRounds as failure:
        failure.next = f"inspan lane allow {run.id} --rounds {spec.rounds + 1}"
        raise


def create_lane(spec: Lane, *, id: str | None = None, options: runs.Options | None = None) -> runs.StoredRun:
    """Store a lane without starting it. Workers are stored by name."""
    options = options or runs.Options()
    builder, *reviewers = (worker and worker.name for worker in map(as_worker, (spec.builder, *spec.reviewers)))
    if options.worker is None:  # As the run's worker, the builder can be changed by `resume --worker`.
        builder, options = None, replace(options, worker=builder)
    repo = Path(spec.repo or options.workdir or "").expanduser().absolute()
    args = vars(spec) | {"repo": repo, "builder": builder, "reviewers": reviewers}
    return runs.create(FLOW, args, id=id, options=options)


async def allow(run: runs.StoredRun, *, until: Until | None = None, rounds: int | None = None) -> None:
    """Widen a stored lane's authority, on the record. It goes further when it is next resumed."""
    runs.refuse_inside_launch("widen a lane's authority")
    if until is None and rounds is None:
        raise BadCall("say what to allow: --until pr, --until merge or --rounds N")
    before = _spec_of(run)
    after = replace(before, until=until or before.until, rounds=before.rounds if rounds is None else rounds)
    if exceeds(before, after.until) or before.rounds > after.rounds:
        raise BadCall(
            f"lane {run.ref} already has --until {before.until} --rounds {before.rounds}, and `allow` only widens; "
            f"to stop it: inspan cancel {run.ref}"
        )
    if uses_github(after) and not uses_github(before):  # This cannot be taken back, and rules out a local merge.
        try:
            await GitHub(await Repository.open(Path(before.repo or ""))).gh()
        except GitHubError as error:
            raise BadCall(f"{error}, or merge locally: inspan lane allow {run.ref} --until merge") from None
    if after != before:
        run.amend(until=after.until, rounds=after.rounds, github=uses_github(before))


def report_of(run: runs.StoredRun) -> Report | None:
    """The latest report of a stored lane, or None if it has not begun."""
    from pydantic import TypeAdapter

    _spec_of(run)
    if (value := run.value()) is None:
        return None
    if value["version"] > VERSION:
        raise BadCall(f"lane {run.ref} was stored by a newer inspan; upgrade to read it")
    return TypeAdapter(Report).validate_python(value)


def spec_from(args: dict[str, Any]) -> Lane:
    """From stored arguments. One that is not known here may be a limit, so it is never passed over."""
    if unknown := args.keys() - {field.name for field in fields(Lane)}:
        raise BadCall(f"this lane has options of a newer inspan ({', '.join(sorted(unknown))}); upgrade to use it")
    return Lane(**args)


def _spec_of(run: runs.StoredRun) -> Lane:
    settings = run.settings
    if settings.flow != FLOW:
        raise BadCall(f"run {run.ref} is not a lane; see it with `inspan status {run.ref}`")
    return spec_from(settings.args)
