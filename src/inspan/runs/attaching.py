"""Opening a job's conversation for a person, in its worker's own interface."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from inspan.core.jobs import briefing
from inspan.core.jobs.opening import can_continue
from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall, Blocker, InspanError, storage_errors
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import Job
from inspan.core.model.text import storable
from inspan.core.model.worker import Brief, Native, Worker
from inspan.core.seams import terminal
from inspan.core.seams.meter import Charge
from inspan.core.seams.stream import Follower
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Launch
from inspan.launch.local import LocalLauncher
from inspan.runs import messages
from inspan.runs.confinement import Confinement
from inspan.runs.places import stores_folder
from inspan.runs.settings import opened
from inspan.runs.spending.copying import copy
from inspan.runs.spending.record import Record
from inspan.runs.status import Json
from inspan.runs.stored import StoredRun, refuse_inside_launch
from inspan.runs.workers import find_worker


@dataclass(frozen=True)
class Conversation:
    """Of one job, as its latest launch left it."""

    run: StoredRun
    launch: Launch
    worker: Worker
    brief: Brief
    moved_from: Path | None
    """The directory of a finished job, if that is gone, or was a copy that other work may have now."""

    @property
    def job(self) -> str:
        return self.launch.job

    @property
    def is_finished(self) -> bool:
        return self.brief.by_hand == "fork"

    @property
    def command(self) -> str:
        """For a shell in the brief's directory."""
        invocation = self.worker.invoke(self.brief)
        variables = [f"{name}={shlex.quote(value)}" for name, value in invocation.env.items()]
        return " ".join([*variables, shlex.join(invocation.argv)])

    @contextmanager
    def offering(self, device: str, env: Mapping[str, str]) -> Iterator[Path]:
        """Makes that terminal available to a launch. Gives the file that says so."""
        folder = self.run.folder / terminal.FOLDER
        with storage_errors():
            folder.mkdir(exist_ok=True)
        with terminal.offered(offer := folder / os.urandom(8).hex(), device, env):
            yield offer

    def request(self, offer: Path, *, now: bool) -> int:
        """Ask the run's controller to hand the job over. The launch that does has this id among its `messages`."""
        with opened(self.run.folder) as (ledger, _):
            others = (it.text for it in ledger.messages() if (it.kind, it.address) == ("attach", self.job))
            if any(terminal.is_attended(offer.with_name(name)) for name in others):
                raise BadCall(f"job {self.job!r} is attached in another terminal; leave that one first")
            if (sent := ledger.send("attach", self.job, offer.name, now=now)) is None:
                raise BadCall(f"job {self.job!r} finished just now; attach again to open a fork of it")
        return sent.id

    async def open_fork(self, offer: Path) -> None:
        """Runs it here, confined as the job was. The run keeps only the time."""
        folder, began = LaunchFolder(offer.with_name(f"{offer.name}.fork")), time.monotonic()
        brief, launcher = replace(self.brief, folder=folder), LocalLauncher()
        with opened(self.run.folder) as (ledger, settings):
            writes_in = brief.workdir if brief.job.access == "write" else None
            allowed = Confinement(settings, ledger).policy_for(self.worker, writes_in)
        if isinstance(allowed, Blocker):
            raise InspanError(f"{allowed.message}\nnext: {allowed.next}")
        brief = replace(brief, confined=allowed is not None)
        invocation, policy = self.worker.invoke(brief), allowed and briefing.job_policy(allowed, brief, self.worker)
        policy = policy and policy.widened(read=[self.brief.folder.path])
        process = briefing.process_for(brief, invocation, replace(self.launch, id=offer.name), brief.workdir, policy)
        self._enter_unknown_cost(offer.name)
        try:
            await asyncio.to_thread(briefing.write_folder, brief, invocation, {}, self.brief.folder)
            exit = await launcher.start(folder, replace(process, timeout=None, stall=None, terminal=offer))
        finally:
            await launcher.close()
            shutil.rmtree(folder.path, ignore_errors=True)
        if exit.end == "blocked":
            raise InspanError(exit.detail)
        with opened(self.run.folder) as (ledger, _):
            ledger.note("attach", f"{self.job}: a fork was open for {time.monotonic() - began:.0f} s")
            ledger.commit()

    def _enter_unknown_cost(self, launch: str) -> None:
        """A fork is a session whose id only its CLI knows."""
        now = time.time()
        with opened(self.run.folder) as (ledger, settings), closing(Record()) as record:
            run = copy(record, ledger, settings, locked=False)
            record.enter(run, Charge(launch, self.launch.worker, now, now, Usage(launches=1)))


def find_conversation(run: StoredRun, job: str | None, prefix: str = "") -> Conversation:
    """Among the jobs whose names begin with `prefix`."""
    refuse_inside_launch("attach to a job")
    status = run.status()
    with opened(run.folder) as (ledger, settings):
        if settings.temporal:
            raise BadCall(
                f"run {run.ref} works on a cluster, so its conversations and files are on its hosts, "
                f"where this terminal cannot reach; correct a job with: inspan tell {shlex.quote(run.ref)} TEXT"
            )
        entry = _chosen(
            status,
            job and prefix + storable(job).removeprefix(prefix),
            prefix,
            f"inspan attach {shlex.quote(run.ref)} JOB",
        )
        name, launches = entry["name"], [ledger.launch(it["id"]) for it in entry["launches"]]
        if not (launches and (last := launches[-1])):
            raise BadCall(
                f"job {name!r} has not begun, so it has no conversation; `inspan tell` reaches its first launch"
            )
        worker = find_worker(last.worker)
        if worker is None or not getattr(worker, "interactive", False):
            raise BadCall(
                f"job {name!r} runs on {last.worker}, which has no interface of its own to open; use `inspan tell`"
            )
        finished = entry["state"] in ("accepted", "removed") or (
            status["state"] == "done" and entry["state"] != "failed"
        )
        earlier = (it.native for it in reversed(launches) if it and it.native and it.worker == last.worker)
        native = _live_session(run.folder, last, worker) or next(earlier, None)
        reach = _reach(ledger, last, Path(status["workdir"]))
    workdir, gone = Path(reach["workdir"]), None
    if finished and (not workdir.is_dir() or workdir.is_relative_to(stores_folder())):
        # Nobody gave this job leave to write anywhere else.
        workdir, gone, reach = Path(status["workdir"]), workdir, {"access": "read", "include": []}
    if not can_continue(worker, last, native, gone or workdir, workdir):
        if finished:
            raise BadCall(f"{last.worker} has no conversation of job {name!r} that it can open in {workdir}")
        native = None
    described = Job(name, "-", access=reach["access"], include=[*map(Path, reach["include"])])
    folder, how = LaunchFolder.of(run.folder, last.id), "fork" if finished else "resume"
    brief = Brief(described, "", folder, workdir, None, native, None, os.environ, by_hand=how)  # type: ignore[arg-type]
    return Conversation(run, last, worker, brief, gone)


def _chosen(status: Json, job: str | None, prefix: str, usage: str) -> Json:
    jobs: list[Json] = [it for it in status["jobs"] if it["name"].startswith(prefix)]
    if job is None:
        running = [it for it in jobs if it["state"] == "running"]
        unfinished = [it for it in jobs if it["launches"] and it["state"] not in ("accepted", "removed")]
        found = running or unfinished or jobs
    else:
        found = [it for it in jobs if it["name"] == job] or [it for it in jobs if it["name"].startswith(f"{job}/")]
    if len(found) > 1:
        messages.refuse_several("jobs", [f"{it['name']} ({it['state']})" for it in found], usage)
    if not found:
        named = f" named {job!r}" if job else " yet"
        raise BadCall(f"run {status['id']} has no job{named}; `inspan status {status['id']}` lists its jobs")
    return found[0]


def _live_session(run_folder: Path, launch: Launch, worker: Worker) -> Native | None:
    """The ledger has a launch's session only once it has ended."""
    if launch.ended is not None:
        return None
    reader = worker.reader(launch.fork)
    Follower(LaunchFolder.of(run_folder, launch.id), reader).skim(ended=False)
    return reader.report(None).native


def _reach(ledger: Ledger, launch: Launch, workdir: Path) -> Json:
    """Release 0.1.0 did not record it."""
    return ledger.reach(launch.id) or {"workdir": str(workdir), "access": "read", "include": []}
