"""Starting a job's next launch: wait for a worker and a slot, prepare, write the folder, record, then start."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from inspan.core.activity import Activity
from inspan.core.callbacks import Callbacks
from inspan.core.jobs import briefing, opening
from inspan.core.jobs.admission import Admission, Slot, stated_price
from inspan.core.jobs.day import Day
from inspan.core.jobs.history import History
from inspan.core.jobs.supervisor import Supervisor
from inspan.core.mailbox import Mailbox
from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall, Blocker, storage_errors
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Effect
from inspan.core.model.policy import Policy
from inspan.core.model.source import Source
from inspan.core.model.values import schema_of
from inspan.core.model.worker import Brief, Invocation, Worker, choices
from inspan.core.reporter import Reporter
from inspan.core.seams import terminal
from inspan.core.seams.launcher import place_of
from inspan.core.seams.site import Site
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Launch, Owner, Sent

FIRST_RETRY_DELAY = 0.25
LONGEST_RETRY_DELAY = 30.0


@dataclass
class Dispatcher:
    site: Site
    ledger: Ledger
    activity: Activity
    admission: Admission
    day: Day
    supervisor: Supervisor
    callbacks: Callbacks
    mailbox: Mailbox
    reporter: Reporter
    tie_locks: Callable[[Path], None]
    _introduced: set[str] = field(default_factory=set)

    async def launch(self, history: History) -> None:
        name, job, site = history.name, history.job, self.site
        if preparing := next((owner.name for owner in self.callbacks.owners if owner.kind == "prepare"), None):
            raise BadCall(f"the prepare of job {preparing!r} runs a job, but holds a slot; run {name!r} before it")
        wanted = job.worker or site.default_worker()
        if refusal := wanted.refusal(job, self.admission.budget):
            raise BadCall(f"job {name!r} cannot run on {wanted.name}: {refusal}")
        self.reporter.tell("queued", name)
        if history.last and history.last.effect is Effect.SPENDS_RETRY:
            with self.activity.working():
                await site.clock.sleep(min(FIRST_RETRY_DELAY * 2 ** min(history.faults - 1, 10), LONGEST_RETRY_DELAY))
        worker, slot, request = await self._admit(history, choices(wanted))
        launch = os.urandom(8).hex()
        try:
            if not (blocker := await self._prepare_and_start(launch, history, worker, slot, request)):
                return
        except BaseException:
            self._withdraw(launch, slot)
            raise
        self._withdraw(launch, slot)
        await self.activity.suspend(blocker)

    def _withdraw(self, launch: str, slot: Slot) -> None:
        self.day.meter.strike(launch)
        self.admission.release(slot)

    async def _prepare_and_start(
        self, launch: str, history: History, worker: Worker, slot: Slot, request: Sent | None
    ) -> Blocker | None:
        job, site = history.job, self.site
        stated = Usage(cost=stated_price(worker))

        async def daily_limit(*, claim: bool) -> Blocker | None:
            expected = stated.cost or self.admission.expected_cost(worker.name)
            return None if request else await self.day.admit(launch, worker, stated, expected, claim=claim)

        stepped_in = request or history.continued or (history.last and history.failure is not None)
        keeps_edits = stepped_in and job.access == "write" and history.workdir.is_dir()
        if prepare := job.prepare_again if keeps_edits else job.prepare:
            # No claim yet: `prepare` may wait for the lock of another run, which the claim would hold up.
            if blocker := await daily_limit(claim=False):
                return blocker
            await self.callbacks.call(Owner("prepare", history.name, ""), prepare)
        writes_in = history.workdir if job.access == "write" else None
        if isinstance(allowed := self._missing_workdir(history) or site.policy_for(worker, writes_in), Blocker):
            return allowed
        with self.activity.working():
            source = await site.source_of(history.workdir)
        if isinstance(for_setup := site.setup_policy(source), Blocker):
            return for_setup
        if not (blocker := await daily_limit(claim=True)):
            await self._start(launch, history, worker, slot, allowed, request, source, for_setup)
        return blocker

    async def _admit(self, history: History, workers: Sequence[Worker]) -> tuple[Worker, Slot, Sent | None]:
        """With the request to attach, if the launch is to be a person's. They wait for no slot and no limit."""
        self.supervisor.let_go(history)
        if history.last and history.unheard:
            self.ledger.set_failure(history.revision, None)
        request = next((it for it in history.unheard if it.kind == "attach"), None)
        worker = next((it for it in workers if history.last and it.name == history.last.worker), workers[0])
        if request and getattr(worker, "interactive", False):
            return worker, self.admission.occupy(worker.name), request
        with self.activity.queued():
            return *await self.admission.acquire(workers, urgent=bool(history.continued)), None

    def _missing_workdir(self, history: History) -> Blocker | None:
        if history.workdir.is_dir() or not self.site.launcher.local:
            return None
        remedy = f"mkdir -p {shlex.quote(str(history.workdir))} && {self.reporter.resume}"
        return Blocker("workdir", f"the work directory {history.workdir} is gone", remedy)

    async def _start(
        self,
        launch_id: str,
        history: History,
        worker: Worker,
        slot: Slot,
        allowed: Policy | None,
        request: Sent | None,
        source: Source | None,
        setup_policy: Policy | None,
    ) -> None:
        site, job, folder = self.site, history.job, LaunchFolder.of(self.site.folder, launch_id)
        confined = allowed is not None
        if request:
            start = opening.for_person(history, worker, request, site)
        else:
            start = await opening.for_worker(history, worker, folder, site, self.activity, confined=confined)
        schema = None if job.returns is None else schema_of(job.returns)
        limits = self.admission.cost_left(), self.day.meter.left(site.clock.now())
        cost_left = min((left for left in limits if left is not None), default=None)
        brief = Brief(
            job,
            start.prompt,
            folder,
            history.workdir,
            schema,
            start.fork,
            cost_left,
            site.env,
            confined,
            request and "resume",
        )
        invocation = worker.invoke(brief)
        await self._write_folder(history, brief, invocation, start.begun)
        self.tie_locks(folder.path)

        attempt, place, now = len(history.rejections) + 1, place_of(site.launcher, site.folder), site.clock.now()
        launch = Launch(
            folder.id, history.revision, history.name, worker.name, attempt, place, now, start.fork, job.max_turns
        )
        launch.usage = Usage(cost=stated_price(worker))  # For a later controller that has only the worker's name.
        launch.messages, launch.by_hand = start.messages, bool(request)
        history.launches.append(launch)
        reach = {"workdir": str(history.workdir), "access": job.access, "include": [*map(str, job.include)]}
        self.ledger.add_launch(launch, reach)
        self.ledger.commit()
        self.day.count(launch, launch.usage)
        self.mailbox.mark_read(start.messages)

        self._say_who_pays(worker)
        self.reporter.tell("launched", history.name, worker.name, attempt=attempt)
        named = site.launcher.local or site.workdir_named or job.workdir
        policy = allowed and briefing.job_policy(allowed, brief, worker)
        if policy and request and start.begun:
            policy = policy.widened(read=[start.begun.path])
        process = briefing.process_for(brief, invocation, launch, history.workdir if named else None, policy)
        if source:
            process = replace(process, workdir=history.workdir, source=source, setup_policy=setup_policy)
        if request:
            process = replace(process, timeout=None, stall=None, terminal=site.folder / terminal.FOLDER / request.text)
        self.supervisor.supervise(launch, folder, worker, slot, process)

    def _say_who_pays(self, worker: Worker) -> None:
        if worker.name not in self._introduced and self.site.launcher.local:
            self._introduced.add(worker.name)
            if payer := getattr(worker, "payer", lambda _: None)(self.site.env):
                self.reporter.tell("note", text=f"{worker.name} is paid for by {payer}")

    async def _write_folder(
        self, history: History, brief: Brief, invocation: Invocation, begun: LaunchFolder | None
    ) -> None:
        inputs = {**history.inputs, **briefing.previous_files(self.site.folder, history)}
        try:
            if begun or any(isinstance(content, Path) for content in inputs.values()):
                await self.activity.on_disk(briefing.write_folder, brief, invocation, inputs, begun)
            else:
                with storage_errors():
                    briefing.write_folder(brief, invocation, inputs)
        except BaseException:
            shutil.rmtree(brief.folder.path, ignore_errors=True)
            raise
