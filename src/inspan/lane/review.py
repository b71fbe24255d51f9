"""Fresh, read-only reviews of the head."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from inspan import Fallback, Job, Reject, Result, Worker
from inspan.lane import prompts
from inspan.lane.report import Review
from inspan.lane.spec import as_worker
from inspan.lane.state import State


# Its name, docstring and fields are in the schema, and so in the identity of every open review.
@dataclass(frozen=True)
class Verdict:
    """A reviewer's answer."""

    verdict: Literal["pass", "fail"]
    findings: list[str]


async def review(lane: State) -> list[str]:
    """The findings of every reviewer who fails the head."""
    lane.enter("review")
    workers = list(map(as_worker, lane.spec.reviewers)) or [None]
    # Every reviewer finishes, so that one's crash wastes no other's work.
    endings = await asyncio.gather(*(_review(lane, *seat) for seat in enumerate(workers, 1)), return_exceptions=True)
    lane.head.reviews = [ending for ending in endings if isinstance(ending, Review)]
    for ending in endings:
        if isinstance(ending, BaseException):
            raise ending
    return [finding for it in lane.head.reviews if it.verdict == "fail" for finding in it.findings]


async def _review(lane: State, seat: int, worker: Worker | Fallback | None) -> Review:
    name, commit = f"review-{lane.number}/{seat}", lane.head.commit
    # A checkout each: a plain command cannot be kept from writing, and must not reach the branch or another reviewer.
    checkout = lane.tree.scratch(f"review-{seat}")
    handoff = _handoff(lane)

    async def prepare() -> None:
        await lane.tree.check_out(f"review-{seat}", commit)

    async def check(result: Result) -> None:
        if result.value.verdict == "fail" and not any(map(str.strip, result.value.findings)):
            raise Reject("a fail needs at least one finding, which says what is wrong")
        if checkout.is_dir() and await lane.repository.git("diff", "--name-only", commit, "--", cwd=checkout):
            raise Reject("the files under review were changed; judge the commit as it is")

    async def reviewed() -> Review:
        job = Job(
            name,
            await prompts.for_reviewer(lane.run, name, lane.report, has_handoff=bool(handoff)),
            worker=worker,
            inputs={"change.diff": lane.head.diff_file, **handoff},
            returns=Verdict,
            access="read",
            workdir=checkout,
            prepare=prepare,
            check=check,
            timeout=lane.spec.timeout,
        )
        result = await lane.run.do(job)
        lane.run.say(f"{name}: the verdict on {commit:.12} is {result.value.verdict}")
        return Review(lane.run.prefix + name, result.worker, result.value.verdict, result.value.findings)

    return await lane.step(f"{name}/verdict", reviewed)


def _handoff(lane: State) -> dict[str, str | Path]:
    """The latest handoff, as inputs."""
    for revision in reversed(lane.report.revisions):
        if revision.summary or revision.files:
            return {"handoff.md": revision.summary, **{f"handoff/{name}": it for name, it in revision.files.items()}}
    return {}
