"""What the stages of one lane share, and how they learn that its head has moved."""

from __future__ import annotations

import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import wraps
from typing import NoReturn, TypeVar

from inspan import Run
from inspan._disk import sync
from inspan.lane.claims import Claims
from inspan.lane.github import GitHub, GitHubError
from inspan.lane.plan import Plan
from inspan.lane.report import LaneFailed, Origin, Report, Revision, Stage
from inspan.lane.spec import Lane, adopts
from inspan.workspace import GitError, MergeRefused, Worktree

T = TypeVar("T")


@dataclass(frozen=True)
class Moved:
    """Someone else put another commit on a branch that the lane watches."""

    where: str
    """`own` for the lane's branch; else a key of `Plan.tips`."""
    revision: Revision


class State:
    def __init__(self, run: Run, spec: Lane, plan: Plan, tree: Worktree, claims: Claims) -> None:
        self.run = run
        self.spec = spec
        self.plan = plan
        self.tree = tree
        self.repository = tree.repository
        self.github = GitHub(tree.repository, plan.remotes)
        self.subjects = [*plan.claims, f"branch {tree.branch}"]
        self.tips = dict(plan.tips)
        """Where each watched branch but the lane's own was last known to be."""
        self._claims = claims
        self.report = Report(
            title=plan.title,
            task=plan.task,
            comments=plan.comments,
            repo=tree.repository.root,
            base=plan.base,
            branch=tree.branch,
            adopted=plan.adopted,
            issue=plan.issue,
            part_of=plan.part_of,
            verify=spec.verify,
            until=spec.until,
            stage="verify" if adopts(spec) else "build",
            pr=plan.pr,
            worktree=tree.path,
        )

    @property
    def remote_branch(self) -> str:
        return (self.report.pr and self.report.pr.branch) or self.plan.adopted or self.tree.branch

    @property
    def head(self) -> Revision:
        return self.report.revisions[-1]

    @property
    def number(self) -> int:
        """Of the head, from 1. The names of the work that judges it end in this."""
        return len(self.report.revisions)

    @property
    def built(self) -> list[str]:
        return [revision.commit for revision in self.report.revisions if revision.origin == "built"]

    def enter(self, stage: Stage) -> None:
        self.report.stage = stage
        self.run.report(self.report)

    def add(self, revision: Revision) -> None:
        self.report.revisions.append(revision)
        self.report.head, self.report.shipped = revision.commit, None

    def follow(self, moved: Moved) -> None:
        if moved.where != "own":
            self.tips[moved.where] = moved.revision.commit
        self.add(moved.revision)

    def fail(self, message: str, next: str | None = None) -> NoReturn:
        raise LaneFailed(message, next, self.report)

    async def end(self) -> None:
        """Save what was never committed, let go of the claims, and publish the last report."""
        released = self.subjects
        if self.report.stage == "done" and not (self.report.merged or adopts(self.spec) or self.run.prefix):
            # `allow` may still ship this change, so no other lane may take it up, nor build the same again.
            released = self.plan.claims if self.plan.part_of else []
        with self.run.working:
            await self.tree.reset()
            await self._claims.release(released)
            self.report.saved = await self.tree.saved()
        self.report.worktree = None
        self.run.report(self.report)

    async def step(self, name: str, work: Callable[[], Awaitable[T]], *terms: str) -> T:
        """Do `work` and record its value, which holds for the present task and head, and for `terms`.

        Claims are taken only here, where work is really done, so the replay of a finished lane needs none.
        """

        @wraps(work)
        async def claimed(*_: object) -> T:
            for subject in self.subjects:
                await self._claims.take(subject)
            try:
                return await work()
            except GitHubError as error:
                await self.run.block("github", str(error))
            except GitError as error:
                await self.run.block("git", str(error))
            except MergeRefused as refusal:
                await self.run.block(refusal.kind, self._with_remedy(refusal))

        return await self.run.step(name, claimed, self.plan.task, self.report.head, *terms)

    async def base_tip(self) -> str:
        base, plan = self.plan.base, self.plan
        remote = plan.remote_base or self.report.pr
        return await (self.github.base_tip(base) if remote else self.repository.tip(base)) or plan.base_tip

    async def describe(self, commit: str, origin: Origin) -> Revision:
        """The commit with its diff from the base. An empty `stat` means that it changes nothing."""
        repository = self.repository
        since = await repository.git("merge-base", await self.base_tip(), commit, ok=(0, 1)) or self.plan.base_tip
        diff = self.run.folder / "diffs" / f"{since[:12]}-{commit[:12]}.diff"
        diff.parent.mkdir(exist_ok=True)
        # Plumbing, so that none of the user's diff settings changes what reviewers see.
        compare = ("diff-tree", "-r", "--find-renames", since, commit)
        await repository.git(*compare, "--patch", f"--output={diff}")
        sync(diff)  # After a power cut, reviewers must not be shown half of it.
        stat = (await repository.git(*compare, "--shortstat")).strip()
        return Revision(commit=commit, origin=origin, since=since, diff_file=diff, stat=stat)

    async def moved(self) -> Moved | None:
        """Look at the branches as they are now. If one has moved, the lane's own branch follows it."""
        head = self.head.commit
        for where in (*self.tips, "own"):
            # An adopted branch may lag behind at a commit that this lane built earlier.
            known = {head} if where == "own" else {head, self.tips[where], *self.built}
            if (tip := await self._tip(where)) and tip not in known:
                revision = await self.describe(tip, "moved")
                if not revision.stat:
                    branch = self.tree.branch if where == "own" else self.remote_branch
                    remedy = f"put {head:.12} back on {branch}, then: {self.run.command('resume')}"
                    self.fail(f"{branch} has moved to {tip:.12}, which adds nothing to {self.plan.base}", remedy)
                self.run.say(f"the head has moved to {tip:.12}, so the verdicts on {head:.12} are void")
                await self.tree.reset(tip)
                return Moved(where, revision)
        return None

    async def require_all_reviewed(self, onto: str, *, remote: bool) -> None:
        """Reviewers saw the diff from a commit of the base. If `onto` lacks it, the head brings more than that."""
        if await self.repository.contains(onto, self.head.since):
            return
        base = f"{(await self.github.remotes()).base}/{self.plan.base}" if remote else self.plan.base
        rebase = shlex.join(("git", "-C", str(self.tree.path), "rebase", "--onto", onto, self.head.since))
        await self.run.block(
            "base",
            f"{self.tree.branch} is built on commits that {base} lacks, and would ship them unreviewed.\n"
            f"{'Push them' if remote else 'Put them back'} first, or drop them by `{rebase}`",
        )

    async def _tip(self, where: str) -> str | None:
        if where != "remote":
            return await self.repository.tip(self.tree.branch if where == "own" else self.plan.adopted or "")
        if self.plan.from_fork and self.plan.pr:
            return await self.github.fetched((await self.github.pull(self.plan.pr.number)).head)
        return await self.github.tip(self.remote_branch)

    def _with_remedy(self, refusal: MergeRefused) -> str:
        if refusal.kind == "dirty":
            return str(refusal)
        base = f"GitHub's {self.plan.base}, once fetched," if self.report.pr else self.plan.base
        return f"{refusal}\nMerge {base} into {self.tree.path}, mend it and commit; the new head is reviewed again."
