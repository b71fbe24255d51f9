"""A builder's round: it is given a checkout, and its files become the lane's next head."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from inspan import Job, JobFailed, Reject, Result, Run
from inspan._secrets import start_of
from inspan.lane import migration
from inspan.lane.building.lost_work import require_not_rewound, require_nothing_stashed
from inspan.lane.building.merges import Merge
from inspan.lane.building.proof import Prover
from inspan.lane.building.sending_back import SendingBack
from inspan.lane.heads.branches import Branches
from inspan.lane.heads.history import History
from inspan.lane.heads.steps import Steps
from inspan.lane.report import DROPS_A_SIDE, Cause, Repair, Revision, revision_from
from inspan.lane.spec import Lane, as_worker
from inspan.lane.wording import messages, prompts
from inspan.workspace import MergeRefused
from inspan.workspace.changes import listed
from inspan.workspace.checkouts import commits, redirection
from inspan.workspace.checkouts.working import NotTaken, Working

_ATTEMPTS = 3
_SUMMARY_CHARS = 50_000
_HANDOFF_FILES = 100
_HANDOFF_FILE_BYTES = 20_000_000


@dataclass(frozen=True)
class Builder:
    run: Run
    spec: Lane
    history: History
    steps: Steps
    branches: Branches
    working: Working
    prover: Prover
    back: SendingBack

    async def build(self, cause: Repair | list[str]) -> Revision:
        """The step holds the job, so that nothing, not even another worker, runs a finished builder again."""
        name = f"build-{len(self.history.built) + 1}"
        findings, repair = (cause.findings, cause) if isinstance(cause, Repair) else (cause, None)
        self.history.enter("build")
        return await self.steps.do(f"{name}/proof", self._build, name, findings, repair, listens=False)

    async def _build(self, name: str, findings: list[str], repair: Repair | None) -> Revision:
        try:
            result = await self.run.do(self._job(name, findings, repair), messages_after=self.history.heard)
        except JobFailed as failure:
            if repair and repair.uses and failure.outcome == "rejected":
                return await self.back.give_up(repair, failure)
            raise
        notes = result.notes or migration.notes_of(self.run, name, result)
        revision = revision_from(notes["revision"])
        await self.working.take_back(name, revision.commit, instead_of=notes["start"])
        if repair and repair.uses:
            rejected = sum(launch.outcome == "rejected" for launch in self.run.launches(name))
            only_answered = repair.kind == "comments" and revision.commit == self.history.head.commit
            repair = replace(repair, uses=0 if only_answered else 1 + rejected // _ATTEMPTS)
        revision = replace(revision, job=self.run.prefix + name, repair=repair, messages=list(result.messages))
        return replace(revision, summary=_summary(result), files=self._handed_over(name, result))

    def _handed_over(self, name: str, result: Result) -> dict[str, Path]:
        """Each is copied for every reviewer and named in every report, and a builder may use the folder for scratch."""
        small = (it for it, file in result.files.items() if file.stat().st_size <= _HANDOFF_FILE_BYTES)
        kept = sorted(small, key=lambda it: (it != messages.OWN_MESSAGE, it.count("/")))[:_HANDOFF_FILES]
        if left := len(result.files) - len(kept):
            self.run.say(f"{name}: {left:,} of its output files are too large, or too many, to be shown to reviewers")
        return {it: result.files[it] for it in sorted(kept)}

    def _job(self, name: str, findings: list[str], repair: Repair | None) -> Job:
        report, checkout, merge = self.history.report, self.working.checkout, self._merge_for(repair)
        repairs_left = self.spec.repairs - self.history.repairs if repair and repair.uses else 0
        begun = any(launch.outcome != "accepted" for launch in self.run.launches(name))
        prompt = prompts.for_builder(
            report,
            findings,
            context=self.spec.context,
            environment=redirection.script_of(checkout),
            told=bool(repair and repair.kind == "message"),
            merging=bool(merge),
            begun=begun,
        )
        return Job(
            name,
            prompt,
            key=[report.task, report.head],
            worker=as_worker(self.spec.builder),
            inputs={"change.diff": self.history.head.diff_file} if report.revisions else {},
            workdir=checkout.path,
            prepare=(prepare := partial(self._prepare, name, merge)),
            prepare_again=prepare,
            check=partial(self._check, name, merge, repair.kind if repair else "review"),
            attempts=_ATTEMPTS * max(repairs_left, 1),
            timeout=self.spec.timeout,
        )

    def _merge_for(self, repair: Repair | None) -> Merge | None:
        if repair and repair.merge:
            return Merge(self.prover.proving, repair.merge, repair.instead_of)
        if self.prover.plan.conflicting and not self.history.report.revisions:
            return Merge(self.prover.proving, self.prover.plan.conflicting)
        return None

    async def _prepare(self, name: str, merge: Merge | None) -> None:
        await self.prover.try_base()
        merged = await merge.begin(await self.working.tip()) if merge else None
        head = self.history.report.revisions and self.history.head
        may_be_to_mend = bool(merge or (head and head.verify and not head.verify.passed))
        setup = replace(self.prover.proving.setup, may_fail=may_be_to_mend)
        await self.working.give_to(name, self.run, setup, at=merged)
        await redirection.write_script(self.working.checkout)
        self.history.publish()

    async def _check(self, name: str, merge: Merge | None, cause: Cause, result: Result) -> None:
        try:
            draft = await self.working.take_from(name)
        except NotTaken as reason:
            raise Reject(str(reason)) from None
        given = await merge.start_of(draft.start) if merge else draft.start
        base = merge.theirs[-1] if merge else await self.branches.fork_point(given)
        await require_not_rewound(self.working.own_git, draft, base=base)
        await require_nothing_stashed(self.working.own_git)
        if merge:
            await merge.require_resolved(draft.start, draft.commit)
        start, files = await self._with_what_others_added(given, draft.commit)
        kept = await self._parents_in_place_of(start)
        message = messages.commit_message(
            self.history.report,
            f"{self.run.id}/{self.run.prefix}".removesuffix("/"),
            handoff=_summary(result),
            follows=cause if kept[0] != await self.branches.fork_point(kept[0]) else None,
            own=self._own_message(result, replaces=kept != [start]),
        )
        parents = await merge.parents(kept) if merge else kept
        tree = await commits.tree_of(self.branches.repository, files)
        already_done = prompts.ALREADY_DONE in result.files
        revision = await self.prover.commit(tree, parents, message, start=start, already_done=already_done)
        if merge and (dropped := await merge.dropped(draft.start, revision.commit)):
            revision.screening.notices.append(f"{DROPS_A_SIDE}: {listed(dropped)}")
        result.note(revision=revision, start=start, parents=parents)

    async def _with_what_others_added(self, start: str, draft: str) -> tuple[str, str]:
        """If a person has committed on the branch meanwhile, the files go on top of that, unless they conflict."""
        if (tip := await self.branches.repository.tip(self.branches.own) or start) != start:
            try:
                return tip, await self.prover.proving.combine(draft, tip)
            except MergeRefused as refusal:
                self.run.say(f"{self.branches.own} was moved during the build, whose commit will be saved: {refusal}")
        return start, draft

    async def _parents_in_place_of(self, start: str) -> list[str]:
        """A commit of the lane's own is replaced until it is published, so that a rejected round never ships."""
        published = await self.branches.published()
        parents, below = self._noted_parents(), self.prover.plan.start
        for revision in self.history.report.revisions:
            if revision.origin == "built" and revision.commit not in published | {below}:
                parents.setdefault(revision.commit, [below])
            else:
                below = revision.commit
        return [start] if start in published else parents.get(start, [start])

    def _noted_parents(self) -> dict[str, list[str]]:
        """Of each commit that a build of this lane has made, those before a `--redo` too."""
        parents: dict[str, list[str]] = {}
        number = 1
        while launches := self.run.launches(f"build-{number}"):
            parents |= {it.notes["revision"]["commit"]: it.notes["parents"] for it in launches if it.notes}
            number += 1
        return parents

    def _own_message(self, result: Result, *, replaces: bool) -> str | None:
        file: Path | None = result.files.get(messages.OWN_MESSAGE)
        if not file and replaces and self.history.report.revisions:
            file = self.history.head.files.get(messages.OWN_MESSAGE)
        return file.read_text(encoding="utf-8-sig", errors="replace") if file and file.is_file() else None


def _summary(result: Result) -> str:
    return start_of(result.text.strip(), _SUMMARY_CHARS)
