"""The heads that a lane has had, kept in its report."""

from __future__ import annotations

from typing import NoReturn

from inspan import Run
from inspan.lane.planning.plan import Plan
from inspan.lane.report import LaneFailed, Report, Revision, Stage
from inspan.lane.spec import Lane, adopts
from inspan.workspace.checkouts.site import Site


class History:
    def __init__(self, run: Run, spec: Lane, plan: Plan, site: Site) -> None:
        self._run = run
        self._checkout = site.checkout().checkout
        self.report = Report(
            title=plan.title,
            task=plan.task,
            comments=plan.comments,
            repo=site.repository.root,
            base=plan.base,
            branch=site.branch,
            adopted=plan.adopted,
            issue=plan.issue,
            part_of=plan.part_of,
            verify=spec.verify,
            setup=spec.setup,
            until=spec.until,
            stage="verify" if adopts(spec) else "build",
            trial=plan.trial,
            pr=plan.pr,
        )

    @property
    def head(self) -> Revision:
        return self.report.revisions[-1]

    @property
    def number(self) -> int:
        """Of the head, from 1. The names of the work that judges it end in this."""
        return len(self.report.revisions)

    @property
    def built(self) -> list[str]:
        """One for each build. Of a repair that a person took over, it is their commit."""
        return [it.commit for it in self.report.revisions if it.origin == "built" or it.repair]

    @property
    def rounds(self) -> int:
        return sum(it.origin == "built" and not it.repair for it in self.report.revisions)

    @property
    def repairs(self) -> int:
        return sum(it.repair.uses for it in self.report.revisions if it.repair)

    @property
    def answered(self) -> set[str]:
        """The comments and the checks that a builder has had."""
        return {name for it in self.report.revisions if it.repair for name in it.repair.answers}

    @property
    def heard(self) -> int:
        """The id of the last message that is part of the task."""
        return max((message.id for it in self.report.revisions for message in it.messages), default=0)

    def add(self, revision: Revision) -> None:
        self.report.revisions.append(revision)
        self.report.head, self.report.shipped = revision.commit, None

    def enter(self, stage: Stage) -> None:
        self.report.stage = stage
        self.publish()

    def show_place(self, place: int | None) -> None:
        if place != self.report.place:
            self.report.place = place
            self.publish()

    def publish(self) -> None:
        self.report.worktree = self._checkout.path if self._checkout.exists else None
        self._run.report(self.report)

    def fail(self, message: str, next: str | None = None) -> NoReturn:
        raise LaneFailed(message, next, self.report)
