"""The branches that a lane watches, and how it learns that someone has moved one."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import NoReturn

from inspan import Run
from inspan.lane.github import GitHub
from inspan.lane.heads.diffs import fork_point, write_diff
from inspan.lane.heads.history import History
from inspan.lane.planning.plan import Plan
from inspan.lane.planning.stack import Stack
from inspan.lane.report import Origin, Revision
from inspan.lane.screening import screen
from inspan.lane.screening.rounds import leaving_traces
from inspan.lane.spec import REACH, Reserved, Until
from inspan.workspace.checkouts.working import Working


@dataclass(frozen=True)
class Moved:
    """Someone else put another commit on a branch that the lane watches."""

    where: str
    """`own` for the lane's branch; else a key of `Plan.tips`."""
    revision: Revision


class Branches:
    def __init__(
        self, run: Run, plan: Plan, history: History, working: Working, stack: Stack, reserved: Reserved | None
    ) -> None:
        self._run = run
        self._plan = plan
        self._history = history
        self._working = working
        self._reserved = reserved
        self.stack = stack
        self.repository = working.checkout.repository
        self.github = GitHub(self.repository, plan.remotes)
        self.own = history.report.branch
        self.tips = dict(plan.tips)
        """Where each watched branch but the lane's own was last known to be."""

    @property
    def remote_branch(self) -> str:
        pull = self._history.report.pr
        return (pull and pull.branch) or self._plan.adopted or self.own

    async def base_tip(self) -> str:
        plan = self._plan
        remote = plan.remote_base or self._history.report.pr
        return await (self.github.base_tip(plan.base) if remote else self.repository.tip(plan.base)) or plan.base_tip

    async def fork_point(self, commit: str) -> str:
        return await self.stack.floor_of(commit, await fork_point(self.repository, await self.base_tip(), commit))

    async def moved_base(self) -> list[str]:
        """The base's tip, if the head lacks it and may take it in."""
        head, tip, contains = self._history.head, await self.base_tip(), self.repository.contains
        may = (
            not await self.stack.under(head.commit)
            if self.stack.is_floor(head.since)
            else await contains(tip, head.since)
        )
        return [tip] if may and not await contains(head.commit, tip) else []

    async def describe(self, commit: str, origin: Origin) -> Revision:
        """The commit with its diff from the base, screened. An empty `stat` means that it changes nothing."""
        since = await self.fork_point(commit)
        diff = self._run.folder / "diffs" / f"{since[:12]}-{commit[:12]}.diff"
        stat = await write_diff(self.repository, since, commit, diff)
        built_in = self._working.checkout if origin == "built" else None
        screening = await screen(
            self.repository,
            since,
            commit,
            verify=self._history.report.verify,
            built_in=built_in,
            reserved=self._reserved,
        )
        return Revision(commit=commit, origin=origin, since=since, diff_file=diff, stat=stat, screening=screening)

    async def moved(self) -> Moved | None:
        """Look at the branches as they are now. If one has moved, the lane's own branch follows it."""
        head = self._history.head.commit
        await self._working.collect()
        for where in (*self.tips, "own"):
            # An adopted branch may lag behind at a commit that this lane built earlier.
            known = {head} if where == "own" else {head, self.tips[where], *self._history.built}
            if (tip := await self._tip(where)) and tip not in known:
                revision = await self.describe(tip, "moved")
                if not revision.stat:
                    await self._fail_as_emptied(where, tip)
                self._run.say(f"the head has moved to {tip:.12}, so the verdicts on {head:.12} are void")
                await self._working.put_at(tip)
                return Moved(where, revision)
        return None

    async def published(self) -> set[str]:
        """The commits that others may have, from a remote, from an adopted branch or from the base."""
        report = self._history.report
        may_have_pushed = report.until == "pr" or (report.until == "merge" and self._plan.remote_base)
        # A push may have arrived with no pull request on record.
        watched = {*self.tips, *["remote"] * may_have_pushed}
        tips = [await self._tip(where) for where in watched]
        merged = report.head and await self.repository.contains(await self.base_tip(), report.head)
        return {*self.tips.values(), *filter(None, [*tips, report.head if merged else None])}

    async def require_all_reviewed(self, onto: str, *, remote: bool) -> None:
        """Reviewers saw the diff from a commit of the base. If `onto` lacks it, the head brings more than that."""
        await self._require_no_rejected_round()
        since = self._history.head.since
        if self.stack.is_floor(since) or await self.repository.contains(onto, since):
            return
        base = f"{(await self.github.remotes()).base}/{self._plan.base}" if remote else self._plan.base
        rebase = await self.by_hand("rebase", "--onto", onto, since)
        await self._run.block(
            "base",
            f"{self.own} is built on commits that {base} lacks, and would ship them unreviewed.\n"
            f"{'Push them' if remote else 'Put them back'} first, or drop them by `{rebase}`",
        )

    async def require_those_below_at(self, stage: Until) -> None:
        """Or shipping this lane would take their work further than it may go."""
        behind = [
            it.branch
            for it in await self.stack.under(self._history.head.commit)
            if REACH.index(it.shipped or "commit") < REACH.index(stage)
            and not await self.repository.contains(await self.base_tip(), it.revisions[-1].commit)
        ]
        if behind:
            await self._run.block(
                "base", f"{self.own} is stacked on {', '.join(behind)}; allow that until {stage} first"
            )

    async def restore_own(self) -> None:
        """If it was deleted."""
        if await self.repository.tip(self.own) is None:
            await self._working.put_at(self._history.head.commit)

    async def take_from_the_builder(self) -> None:
        """Its files are saved, and it finds them again if it gets another attempt."""
        if self._working.job:
            await self._working.put_at(self._history.head.commit)

    async def put_away(self) -> None:
        """Before a long wait. A run may have hundreds of lanes, so one in a scope keeps no checkout meanwhile."""
        if self._run.prefix:
            with self._run.working:
                await self._working.close()
            self._history.publish()

    async def by_hand(self, *args: str) -> str:
        """A git command for a person to run in the lane's checkout, which is made if it is not there."""
        await self.restore_own()
        await self._working.open()
        self._history.publish()
        return shlex.join(("git", "-C", str(self._working.checkout.path), *args))

    async def _require_no_rejected_round(self) -> None:
        """A person's commits are never rewritten, so a round that they have built on would ship under them."""
        head = self._history.head
        if not (rejected := [it for it in leaving_traces(self._history.report) if it not in self.tips.values()]):
            return
        added = (await self.repository.git("rev-list", head.commit, f"^{head.since}", "--")).split()
        if commit := next((it for it in rejected if it in added), None):
            reset = await self.by_hand("reset", "--soft", head.since)
            squash = f"{reset} && {await self.by_hand('commit', '--reuse-message', commit)}"
            await self._run.block(
                "history",
                f"{self.own} has {commit:.12} in its history, which a review failed, with lines that were then taken "
                f"out.\nSo that they do not ship, make one commit of the branch by `{squash}`",
                f"{squash} && {self._run.command('resume')}",
            )

    async def _fail_as_emptied(self, where: str, tip: str) -> NoReturn:
        branch, head = self.own if where == "own" else self.remote_branch, self._history.head.commit
        emptied = f"{branch} has moved to {tip:.12}, which adds nothing to {self._plan.base}; put {head:.12} back on it"
        if where == "remote" or await self.repository.checkout_of(branch):
            self._history.fail(emptied)
        put_back = shlex.join(("git", "-C", str(self.repository.root), "branch", "--force", branch, head))
        self._history.fail(emptied, f"{put_back} && {self._run.command('resume')}")

    async def _tip(self, where: str) -> str | None:
        plan = self._plan
        if where != "remote":
            return await self.repository.tip(self.own if where == "own" else plan.adopted or "")
        if plan.from_fork and plan.pr:
            return await self.github.fetched((await self.github.pull(plan.pr.number)).head)
        return await self.github.tip(self.remote_branch)
