"""Trying the user's commands on the base, so that no launch is paid for under a command that could prove nothing."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from inspan import BadCall, Run, SetupFailed
from inspan.lane.planning import diagnosis, guards
from inspan.lane.report import Report, Trial, Verification
from inspan.lane.spec import Lane, may_build
from inspan.lane.wording import messages
from inspan.workspace import GitError, Repository
from inspan.workspace.changes import listed
from inspan.workspace.checkouts import commits, redirection
from inspan.workspace.checkouts.preparation import Setup
from inspan.workspace.checkouts.proving import HookRefused, Proof, Proving
from inspan.workspace.checkouts.site import Site

FIRST_REVIEWERS = "review-1"
"""Verify runs in the checkout that the first reviewer then reads, which spares a third."""

_CURE = (
    "Files that git ignores are not there. Make them with --setup, as in --setup 'uv sync' or --setup 'npm ci', or "
    "bring them with --copy PATH"
)


def proving_for(run: Run, spec: Lane, site: Site) -> Proving:
    root = site.repository.root
    copies = [Path(os.path.relpath(root / Path(path).expanduser(), root)) for path in spec.copy]
    return Proving(run, site, Setup(spec.setup, copies, spec.timeout), FIRST_REVIEWERS)


def verification(spec: Lane, failure: str | None, output: str = "") -> Verification:
    return Verification(spec.verify, not failure, failure or output, spec.setup, list(map(str, spec.copy)))


def is_current(found: Verification, spec: Lane) -> bool:
    """Whether it was made with the commands that the lane has now."""
    return (found.command, found.setup, found.copy) == (spec.verify, spec.setup, list(map(str, spec.copy)))


async def try_commands(run: Run, spec: Lane, report: Report | None = None) -> Trial:
    """`try_out` on the base of that lane, or else on HEAD, in a checkout that is then removed. Nothing is recorded."""
    repository = await Repository.open(run.workdir / (spec.repo or ""))
    base = report and (report.revisions[-1].since if report.revisions else await repository.tip(report.branch))
    if not (base := base or await repository.git("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1))):
        raise BadCall(f"{repository.root} has no commit yet; make one")
    task, head = (report.task, report.head) if report else ("", None)
    site = Site.of(run, repository, await repository.git("branch", "--show-current") or "main")
    try:
        return await try_out(spec, proving_for(run, spec, site), base, task=task, or_else=head)
    finally:
        await site.remove()


async def try_out(spec: Lane, proving: Proving, base: str, *, task: str = "", or_else: str | None = None) -> Trial:
    """What the commands say of the base. Raises `BadCall` if they cannot run there, nor on the change `or_else`."""
    await guards.refuse_bad_copies(proving.site.repository, proving.setup)
    await guards.refuse_reaching_home(proving.site.repository, spec)
    proving.run.say(f"trying `{spec.verify}` on the base, {base:.12}")
    try:
        found = await _verify_base(spec, proving, base, task, or_else)
        hooks = await _try_to_commit(spec, proving, base, task) if may_build(spec) else ""
    except GitError as error:
        raise BadCall(f"the lane cannot start: {error}") from None
    if not found.passed:
        proving.run.say(f"verify fails on the base: {found.output.splitlines()[0]}")
        if (last := found.output.splitlines()[-1]).startswith("inspan: "):  # What the sandbox refused, and the flag.
            proving.run.say(last.removeprefix("inspan: "))
    return Trial(**vars(found), hooks=hooks)


async def _verify_base(spec: Lane, proving: Proving, base: str, task: str, or_else: str | None) -> Verification:
    try:
        ran = (await _prove(spec, proving, base, task)).ran
    except BadCall as refusal:
        if or_else is None:
            raise
        await _prove(spec, proving, or_else, task)  # The change may bring its own script, or mend the set-up.
        return verification(spec, str(refusal))
    return verification(spec, ran.failure, ran.output)


async def _try_to_commit(spec: Lane, proving: Proving, base: str, task: str) -> str:
    """Signing must work, and the hooks must start. Returns what they have against the commit."""
    title = messages.title(task)
    await commits.commit(proving.site.repository, f"{base}^{{tree}}", [], title)
    try:
        await proving.through_hooks(base, [base], title, timeout=spec.timeout)
    except HookRefused as refusal:
        if diagnosis.misses_a_program(refusal.ran.output):
            raise BadCall(f"your commit hooks cannot start in a fresh checkout:\n{refusal}\n{_CURE}") from None
        return str(refusal)
    except SetupFailed:  # It works on the change, or the trial would have ended.
        pass
    return ""


async def _prove(spec: Lane, proving: Proving, commit: str, task: str) -> Proof:
    try:
        proof = await proving.prove(commit, spec.verify, timeout=spec.timeout)
        if proof.rewritten:
            settled = await commits.commit(proving.site.repository, proof.tree, [commit], "Rewritten", signed=False)
            if again := (await proving.prove(settled, spec.verify, timeout=spec.timeout)).rewritten:
                raise BadCall(
                    f"verify rewrites {listed(again)} each time, so it can prove no commit. "
                    "Give a command that only checks, or have git ignore what it writes"
                )
    except SetupFailed as error:
        raise BadCall(f"in a fresh checkout of {commit:.12}, {error}") from None
    if diagnosis.did_not_start(proof.ran, proving.site.repository.root, task):
        raise BadCall(f"verify cannot start in a fresh checkout of {commit:.12}: {proof.ran.failure}\n{_CURE}")
    checkout = proving.site.checkout(proving.name).checkout
    if not proof.ran.ok and (name := await diagnosis.missed_ignored_file(checkout, proof.ran.output, task)):
        raise BadCall(
            f"verify needs {name}, which git ignores, so that a fresh checkout lacks it. "
            f"Make it with --setup, or bring yours with --copy {shlex.quote(name)}"
        )
    if python := redirection.python_that_escapes(checkout, spec.verify):
        raise BadCall(
            f"verify would import another checkout through {python}, so any change would pass. Leave PYTHONPATH to "
            "Python (no -I, -E or `env -i`), or make an environment with --setup"
        )
    return proof
