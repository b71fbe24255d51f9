"""One task in one pass: it runs its lane, and keeps its row of the board true."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from inspan import BadCall, Blocker, Fail, InspanError, JobFailed, Run, Usage
from inspan._threads import in_thread
from inspan.backlog.board import Row, state_of
from inspan.backlog.files import TaskFiles
from inspan.backlog.learning import context_for
from inspan.backlog.tasks import Task
from inspan.lane import Lane, Report, run_lane
from inspan.lane.spec import REACH
from inspan.memory import Store

_OF_THE_BUDGET = ("budget", "price", "daily")
_OF_A_WORKER = ("outage", "blocked")


class Entry:
    def __init__(self, run: Run, task: Task, spec: Lane, report: Report | None, files: TaskFiles) -> None:
        self._run, self._reserved = run, partial(files.reserved, own=task)
        self.task, self.spec = task, spec
        self.row = Row(name=task.name, title=task.title, scope=task.scope, after=task.after, lane=report)
        self.blocker: Blocker | None = None
        self.refusal: BadCall | None = None
        self.has_launched = False
        """In this pass."""
        self._has_worked = False
        self.spent = Usage()
        self._count()

    @property
    def has_shipped(self) -> bool:
        """As far as it may."""
        return bool(self.row.lane and self.row.lane.stage == "done" and self.row.state == state_of(self.row.lane))

    @property
    def needs_a_person(self) -> bool:
        """False for a blocker that the next task would meet too, which is the run's own."""
        shares_its_workers = self.task.own.keys().isdisjoint(("builder", "reviewers"))
        return bool(self.blocker and self.blocker.kind not in _OF_THE_BUDGET + _OF_A_WORKER * shares_its_workers)

    @property
    def is_out_of_money(self) -> bool:
        return bool(self.blocker and self.blocker.kind in _OF_THE_BUDGET)

    @property
    def meets_edits(self) -> bool:
        """Its merge waits for the user's own work in the base's checkout."""
        return bool(self.blocker and self.blocker.kind == "dirty")

    @property
    def is_queuing(self) -> bool:
        """Behind other changes, or for GitHub."""
        report = self.row.lane
        return bool(report and report.stage == "merge" and (report.pr or (report.place or 0) > 1))

    async def work(self, after: Sequence[Report], store: Store | None, changed: Callable[[], None]) -> None:
        run, row, launches = self._run, self.row, self.spent.launches

        def on_report(report: object) -> None:
            if isinstance(report, Report):
                row.lane = report
                self._count()
                refresh()

        def on_wait(blockers: list[Blocker]) -> None:
            self.blocker = next((it for it in blockers if it.kind != "lock"), None)
            refresh()

        def refresh() -> None:
            if it := self.blocker:
                row.stand("waiting", it.message, it.next if self.needs_a_person else None)
            else:
                row.stand(state_of(row.lane) if row.lane else "build")
            changed()

        if self._has_worked:
            run.scope(self.task.scope).rewind()
        self._has_worked, self.refusal = True, None
        refresh()
        try:
            with run.working:
                context = await in_thread(context_for, self.task.text, store, run.say)
            # What it is stacked on would ship with it, so it goes no further than that has gone.
            until = min([self.spec.until, *(it.shipped or "commit" for it in after)], key=REACH.index)
            with run.following(on_report=on_report, on_wait=on_wait):
                spec = replace(self.spec, until=until, context=context)
                row.lane = await run_lane(run.scope(self.task.scope), spec, after=after, reserved=self._reserved)
            row.stand_as_shipped()
        except JobFailed as failure:
            said = f"To see what its worker said: {run.command('logs', failure.name)}"
            drop = f"If the task is not needed, {'close its issue' if self.task.issue else 'delete its file'}."
            row.stand("failed", f"{failure}\n{said}\n{drop}", run.command("resume", "--redo", failure.name))
        except (InspanError, OSError) as error:
            self.refusal = error if isinstance(error, BadCall) else None
            row.stand("failed", str(error), (isinstance(error, Fail) and error.next) or run.command("resume"))
        finally:
            self._count()
        self.has_launched = self.spent.launches > launches

    def _count(self) -> None:
        self.spent = sum((it.usage for scope in self.task.scopes for it in self._run.launches(scope)), Usage())
        self.row.cost = self.spent.cost
