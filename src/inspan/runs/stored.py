"""A run on disk, seen from outside its workflow."""

from __future__ import annotations

import asyncio
import json
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inspan.core import database
from inspan.core.engine import storage_errors
from inspan.core.errors import BadCall, Blocker, RunBusy, RunPaused, UnreadableLedger
from inspan.core.landing import MESSAGE_IN_LEDGER
from inspan.core.ledger import Ledger
from inspan.core.outputs import message_file
from inspan.core.progress import Watcher
from inspan.core.text import excerpt, storable
from inspan.launch.linux import is_locked
from inspan.launch.processes import inside_launch
from inspan.launch.record import LOCK
from inspan.runs import answers, lock, status
from inspan.runs.flows import Flow
from inspan.runs.logs import LaunchLog
from inspan.runs.notify import Notifier
from inspan.runs.options import Options, anchored
from inspan.runs.passes import mark_for_redo, one_pass
from inspan.runs.places import OWN_ENTRIES, ref_of, runs_folder
from inspan.runs.settings import Settings, load_settings, save_settings, with_options
from inspan.runs.status import Json

_POLL = 0.05


@dataclass(frozen=True)
class StoredRun:
    """Holds nothing open: each method reads the run as it is now, in any thread."""

    folder: Path

    @property
    def ref(self) -> str:
        """What to call it on the command line: its id, or its folder if it is stored elsewhere."""
        return ref_of(self.folder)

    @property
    def settings(self) -> Settings:
        with self._open() as (_, settings):
            return settings

    @property
    def has_controller(self) -> bool:
        return lock.is_held(self.folder)

    @property
    def has_live_launch(self) -> bool:
        """Whether a worker of this run is at work on this machine, with or without a controller."""
        with self._open() as (ledger, _):
            return any(is_locked(self.folder / "launches" / launch.id / LOCK) for launch in ledger.live_launches())

    # Reporting

    def summary(self) -> Json:
        """The status without `value` and `jobs`."""
        with self._open() as (ledger, settings):
            return status.summary(self.folder, ledger, settings)

    def status(self) -> Json:
        """What `inspan status RUN --json` prints."""
        with self._open() as (ledger, settings):
            summary = status.summary(self.folder, ledger, settings)
            jobs = status.jobs(self.folder, ledger)
            return {**summary, "value": ledger.get("value"), "jobs": jobs}

    def value(self) -> Any:
        """What the workflow returned, or else what it last gave to `run.report`."""
        with self._open() as (ledger, _):
            return ledger.get("value")

    def launches(self, job: str | None = None) -> list[Json]:
        """All launches in the order that they began, or those of one job or scope, each with its `job`."""
        with self._open() as (ledger, _):
            if job is not None and not ledger.knows(storable(job)):
                raise BadCall(f"run {self.ref} has no job named {job!r}; `inspan status {self.ref}` lists its jobs")
            launches = ledger.outlines(job and storable(job))
            return [status.launch_json(self.folder, it) | {"job": it.job} for it in launches]

    def launch(self, launch: str) -> Json:
        """One entry of `launches`, with its final `message`, clipped if it is long."""
        with self._open() as (ledger, _):
            record = ledger.launch(storable(launch))
        if record is None:
            raise BadCall(f"run {self.ref} has no launch {launch!r}; `inspan status {self.ref} --json` lists them")
        entry = status.launch_json(self.folder, record)
        long = message_file(record.sealed)
        in_run = not Path(entry["dir"]).is_symlink()
        message = excerpt(Path(entry["dir"], long), MESSAGE_IN_LEDGER) if long and in_run else record.message or ""
        return entry | {"job": record.job, "message": message}

    def log(self, job: str, launch: str) -> LaunchLog:
        with self._open() as (ledger, _):
            for record in ledger.outlines(job):
                if record.id == launch:
                    return LaunchLog(self.folder, record)
        raise BadCall(f"job {job!r} has no launch {launch!r}; `inspan status {self.ref} --json` lists its launches")

    def steps(self) -> list[Json]:
        """The `name`, `value` and `time` of each recorded step, oldest first."""
        with self._open() as (ledger, _):
            return status.steps(ledger)

    def journal(self) -> list[Json]:
        """The `time`, `kind` and `text` of each `warning`, `waiting`, `answer`, `redo` and `amend`."""
        with self._open() as (ledger, _):
            return [{"time": time, "kind": kind, "text": text} for time, kind, text in ledger.journal()]

    # Driving

    async def resume(
        self,
        options: Options | None = None,
        *,
        watch: Watcher | None = None,
        wait_for_answers: Callable[[], bool] | None = None,
        on_start: Callable[[], None] | None = None,
    ) -> Any:
        """Run the workflow from the top, here, and return its value. Raises what it raises, or `RunPaused`.

        The process changes to the directory that the run was started in meanwhile; a server should `detach` instead.
        While `wait_for_answers()` is true, an open decision keeps the controller waiting and does not pause the run.
        `on_start` is called once this process holds the run and has accepted `options`, just before the workflow.
        """
        options = anchored(options or Options())
        notifier = None
        try:
            with lock.hold(self.folder), self._open() as (ledger, settings):
                if settings.flow is None:
                    return self._leave_to_its_program(ledger, settings, options)
                with self._in_start_directory(settings):
                    flow = Flow.load(settings.flow)
                    args = flow.decode(settings.args)
                    notifier = Notifier(options.notify or settings.notify, self.status, watch)
                    async with one_pass(
                        self.folder, ledger, settings, options, watch=notifier.watch, wait_for_answers=wait_for_answers
                    ) as run:
                        if on_start:
                            on_start()
                        value = await flow.function(run, **args)
                        run.report(value)
                return value
        finally:
            if notifier:
                await notifier.finish()

    def detach(self, options: Options | None = None) -> None:
        """Resume in the background. Returns once the new controller holds the run."""
        from inspan.runs.background import detach

        detach(self.folder, options or Options())

    def answer(self, name: str, text: str, *, digest: str | None = None) -> bool:
        """Record a person's answer: `yes`, `no`, text or JSON, by the decision's type.

        With `digest`, only if that is still what the decision shows. Returns whether a live controller took it;
        if not, the run goes on when it is resumed.
        """
        refuse_inside_launch("answer a decision")
        with self._open() as (ledger, _):
            asked = {it.name: it for it in ledger.open_decisions() if it.answer is None}
            if (decision := asked.get(name)) is None:
                others = f"open: {', '.join(asked)}" if asked else f"see `inspan status {self.ref}`"
                raise BadCall(f"run {self.ref} has no open decision named {name!r}; {others}")
            if digest is not None and digest != decision.digest:
                raise BadCall(f"decision {name!r} has changed since you saw it; look again: inspan status {self.ref}")
            answer = json.dumps(answers.read_answer(text, decision.schema))
            ledger.answer(name, decision.digest, answer)
            if not ledger.commit():
                raise BadCall(f"decision {name!r} was answered or withdrawn just now; see `inspan status {self.ref}`")
            ledger.note("answer", f"{name}: {answer:.1000}")
            ledger.commit()
            # A controller that is on its way out will never look, so wait for one thing or the other.
            while any(it.name == name and it.answer is not None for it in ledger.open_decisions()):
                if not self.has_controller:
                    return False
                time.sleep(_POLL)
        return True

    def amend(self, **args: object) -> None:
        """Change arguments of the workflow, such as how far it may go. It is recorded, and refused inside a launch."""
        refuse_inside_launch("change a run's arguments")
        with lock.hold(self.folder), self._open() as (ledger, settings):
            if settings.flow is None:
                raise BadCall(f"run {self.ref} was opened by a program, and has no arguments")
            with self._in_start_directory(settings):
                flow = Flow.load(settings.flow)
                amended = flow.encode(flow.decode(settings.args) | args)
            save_settings(ledger, replace(settings, args=amended))
            ledger.note("amend", json.dumps({name: amended[name] for name in args}))
            ledger.commit()

    async def cancel(self, *, take_over: bool = False) -> None:
        """Stop the run and its workers, and wait until they have gone. A run that has finished stays as it is."""
        while True:
            with self._open() as (ledger, settings):
                try:
                    with lock.hold(self.folder), suppress(RunPaused):
                        state = (ledger.get("ending") or {}).get("state")
                        if state not in ("done", "failed", "cancelled") or ledger.live_launches():
                            async with one_pass(self.folder, ledger, settings, Options(take_over=take_over)) as run:
                                await run.block("cancelled", "the run was cancelled")
                    return
                except RunBusy:
                    if not ledger.get("cancel"):
                        ledger.put("cancel", True)
                        ledger.commit()
            await asyncio.sleep(_POLL)

    def remove(self) -> None:
        """Delete the run. In a folder of the caller's choosing, only inspan's own files go."""
        with lock.hold(self.folder), storage_errors():
            with suppress(UnreadableLedger), self._open() as (ledger, _):
                if ledger.live_launches():
                    raise BadCall(f"run {self.ref} may have workers at work; stop them first: inspan cancel {self.ref}")
            patterns = ("*",) if self.folder.parent == runs_folder() else (*OWN_ENTRIES, lock.FILE, f"{database.FILE}*")
            entries = [entry for pattern in patterns for entry in self.folder.glob(pattern)]
            # The ledger goes last, so that a removal that fails half way can be repeated.
            for entry in sorted(entries, key=lambda entry: entry.name.startswith(database.FILE)):
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
            if not any(self.folder.iterdir()):
                self.folder.rmdir()

    def remove_if_unused(self) -> None:
        """Take back a run whose first call was a bad one, and that has recorded nothing."""
        with self._open() as (ledger, _):
            unused = not ledger.has_work()
        if unused:
            self.remove()

    @contextmanager
    def _open(self) -> Iterator[tuple[Ledger, Settings]]:
        with closing(Ledger(self.folder)) as ledger:
            settings = load_settings(ledger)
            if settings is None:
                raise UnreadableLedger(f"the ledger {ledger.path} holds no run; start the run again")
            yield ledger, settings

    def _in_start_directory(self, settings: Settings) -> chdir[str]:
        if not Path(settings.cwd).is_dir():
            remedy = f"mkdir -p {shlex.quote(settings.cwd)} && inspan resume {shlex.quote(self.ref)}"
            raise RunPaused(Blocker("workdir", f"{settings.cwd}, where the run was started, is gone", remedy))
        return chdir(settings.cwd)

    def _leave_to_its_program(self, ledger: Ledger, settings: Settings, options: Options) -> Any:
        """Only the program that opened a run can go on with it. New limits and redos wait for it."""
        mark_for_redo(ledger, options)
        save_settings(ledger, with_options(settings, options))
        ledger.commit()
        if not (options.redo or options.redo_failed) and (ledger.get("ending") or {}).get("state") == "done":
            return ledger.get("value")
        message = "a program opened this run with open_run, so only that program can go on with it"
        raise RunPaused(Blocker("program", message, "run that program again"))


def refuse_inside_launch(action: str) -> None:
    if inside_launch():
        raise BadCall(f"a worker cannot {action}: this process runs inside a launch. A person must, from their shell")
