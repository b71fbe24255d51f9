"""The stages that give a lane a head, and the proof that code takes of it."""

from __future__ import annotations

from dataclasses import replace

from inspan import Job, Reject, Result
from inspan.lane import closing, prompts
from inspan.lane.plan import tidy
from inspan.lane.report import Revision, Verification
from inspan.lane.spec import as_worker
from inspan.lane.state import State

_SUMMARY_CHARS = 50_000


async def adopt(lane: State) -> None:
    async def adopted() -> Revision:
        revision = await lane.describe(lane.plan.start, "adopted")
        if not revision.stat:
            lane.fail(f"{lane.plan.adopted} changes no file of {lane.plan.base}, so there is nothing to review")
        lane.run.say(f"adopted {lane.plan.adopted} at {revision.commit:.12}")
        return replace(revision, summary=tidy(lane.spec.handoff or ""))

    lane.add(await lane.step("adopted", adopted))


async def build(lane: State, findings: list[str]) -> None:
    """The step holds the job, so that nothing, not even another worker or prompt, runs a finished builder again."""
    name = f"build-{len(lane.built) + 1}"
    proved: dict[str, Revision] = {}

    async def prepare() -> None:
        await lane.tree.reset()
        lane.report.saved = await lane.tree.saved()
        lane.enter("build")

    async def check(result: Result) -> None:
        proved[result.launch] = await _prove(lane, name, result)

    async def built() -> Revision:
        job = Job(
            name,
            await prompts.for_builder(lane.run, name, lane.report, findings),
            worker=as_worker(lane.spec.builder),
            inputs={"change.diff": lane.head.diff_file} if findings else {},
            workdir=lane.tree.path,
            prepare=prepare,
            check=check,
            timeout=lane.spec.timeout,
        )
        result = await lane.run.do(job)
        # A check's verdict is recorded, but not what it found.
        return proved.get(result.launch) or await _prove(lane, name, result)

    lane.enter("build")
    lane.add(await lane.step(f"{name}/proof", built))


async def verify(lane: State) -> list[str]:
    """Verify a head that no builder has proved with this command. Returns the failure as a finding."""

    async def verified() -> Verification:
        return await _run_verify(lane, lane.head.commit)

    head, command = lane.head, lane.spec.verify
    if head.verify is None or head.verify.command != command:
        lane.enter("verify")
        head.verify = await lane.step(f"verify-{lane.number}", verified, command)
    return [] if head.verify.passed else [_finding(head.verify)]


async def _prove(lane: State, name: str, result: Result) -> Revision:
    summary = result.text.strip()[:_SUMMARY_CHARS]

    async def proof() -> Revision:
        message = prompts.commit_message(lane.report, summary, mends=bool(lane.report.revisions))
        commit = await _fit_to_ship(lane, await lane.tree.commit(message, after=result))
        revision = await lane.describe(commit, "built")
        if not revision.stat:
            raise Reject(f"nothing was changed: the worktree's files are those of {lane.plan.base}")
        verification = await _run_verify(lane, commit)
        if not verification.passed:
            raise Reject(_finding(verification))
        return replace(revision, verify=verification)

    revision = await lane.run.step(f"{name}/{result.launch}", proof)
    return replace(revision, job=lane.run.prefix + name, summary=summary, files=dict(result.files))


async def _fit_to_ship(lane: State, commit: str) -> str:
    """Undo what a builder's own commits could do to an issue that must stay open, or to a branch that others have."""
    repository, before, fitted = lane.repository, lane.report.head or lane.plan.start, commit
    if lane.plan.part_of:
        fitted = await closing.defuse_commits(repository, fitted, since=[before, await lane.base_tip()])
    if lane.tips and not await repository.contains(fitted, before):  # Else only a forced push could ship it.
        parents = ("-p", before, "-p", fitted)
        fitted = await repository.git("commit-tree", *parents, "-m", "Join rewritten commits", f"{fitted}^{{tree}}")
    if fitted != commit:
        await lane.tree.reset(fitted)
    return fitted


async def _run_verify(lane: State, commit: str) -> Verification:
    lane.run.say(f"verifying {commit:.12}")
    checkout = await lane.tree.check_out("verify", commit)
    ran = await lane.run.exec(lane.spec.verify, workdir=checkout, timeout=lane.spec.timeout)
    return Verification(lane.spec.verify, ran.ok, ran.failure or ran.output)


def _finding(failed: Verification) -> str:
    return f"in a fresh checkout of the commit, {failed.output}"
