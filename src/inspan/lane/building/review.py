"""Fresh, read-only reviews of the head."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from inspan import Fallback, Job, Reject, Result, Run, Worker
from inspan.lane.heads.history import History
from inspan.lane.heads.steps import Steps
from inspan.lane.report import Review
from inspan.lane.spec import Lane, as_worker
from inspan.lane.wording import prompts
from inspan.workspace.checkouts import commits
from inspan.workspace.checkouts.files import Checkout
from inspan.workspace.checkouts.proving import Proving


# Its fields are in the identity of every open review.
@dataclass(frozen=True)
class Verdict:
    """A reviewer's answer."""

    verdict: Literal["pass", "fail"]
    findings: list[str]


@dataclass(frozen=True)
class Reviewers:
    run: Run
    spec: Lane
    history: History
    steps: Steps
    proving: Proving

    async def review(self) -> list[str]:
        """The findings of every reviewer who fails the head. All finish, so that one's crash wastes no other's work."""
        self.history.enter("review")
        workers = list(map(as_worker, self.spec.reviewers)) or [None]
        reviews: dict[int, Review] = {}

        async def ask(seat: int, worker: Worker | Fallback | None) -> None:
            reviews[seat] = await self._verdict(seat, worker)

        try:
            await self.run.gather(*(ask(*seat) for seat in enumerate(workers, 1)))
        finally:
            self.history.head.reviews = [reviews[seat] for seat in sorted(reviews)]
        return [finding for it in self.history.head.reviews if it.verdict == "fail" for finding in it.findings]

    async def _verdict(self, seat: int, worker: Worker | Fallback | None) -> Review:
        name = f"review-{self.history.number}/{seat}"
        return await self.steps.do(f"{name}/verdict", self._review, name, f"review-{seat}", worker)

    async def _review(self, name: str, place: str, worker: Worker | Fallback | None) -> Review:
        report, head, handoff = self.history.report, self.history.head, self._handoff()
        # A checkout each: a plain command cannot be kept from writing, and must not reach another reviewer.
        checkout = self.proving.site.checkout(place).checkout
        job = Job(
            name,
            prompts.for_reviewer(report, context=self.spec.context, has_handoff=bool(handoff)),
            key=[report.task, head.commit],
            worker=worker,
            inputs={"change.diff": head.diff_file, **handoff},
            returns=Verdict,
            access="read",
            workdir=checkout.path,
            prepare=partial(self.proving.check_out, head.commit, place),
            check=partial(_check, checkout, head.commit),
            timeout=self.spec.timeout,
        )
        result = await self.run.do(job)
        self.run.say(f"{name}: the verdict on {head.commit:.12} is {result.value.verdict}")
        return Review(self.run.prefix + name, result.worker, result.value.verdict, result.value.findings)

    def _handoff(self) -> dict[str, str | Path]:
        """The latest, as inputs."""
        for it in reversed(self.history.report.revisions):
            if it.summary or it.files:
                return {"handoff.md": it.summary, **{f"handoff/{name}": file for name, file in it.files.items()}}
        return {}


async def _check(checkout: Checkout, commit: str, result: Result) -> None:
    if result.value.verdict == "fail" and not any(map(str.strip, result.value.findings)):
        raise Reject("a fail needs at least one finding, which says what is wrong")
    if checkout.commit == commit and await checkout.edited() != await commits.tree_of(checkout.repository, commit):
        raise Reject("the files under review were changed; judge the commit as it is")
