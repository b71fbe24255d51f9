"""A run on disk, seen from outside its workflow."""

from __future__ import annotations

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inspan.core.model.errors import BadCall, RunBusy, StorageError
from inspan.core.model.progress import Watcher
from inspan.core.model.text import excerpt, storable
from inspan.core.store.outputs import MESSAGE_IN_LEDGER, message_file
from inspan.launch.processes import inside_launch
from inspan.launch.record import LOCK
from inspan.launch.system import is_locked
from inspan.runs import answers, lock, messages, passes, status
from inspan.runs.allowances import LISTS
from inspan.runs.answer_text import read_answer
from inspan.runs.confinement import Confinement
from inspan.runs.flows import Flow
from inspan.runs.messages import Receipt
from inspan.runs.options import Options
from inspan.runs.places import ref_of
from inspan.runs.removal import has_workers, remove
from inspan.runs.settings import Settings, opened, save_settings, with_options
from inspan.runs.shipped import take_back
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
        with opened(self.folder) as (_, settings):
            return settings

    @property
    def from_settings(self) -> Json:
        """The `Options.from_settings` that it was made with."""
        with opened(self.folder) as (ledger, _):
            return ledger.get("from_settings") or {}

    def sandbox_for_commands(self, options: Options | None = None) -> Json:
        """The keywords under which `open_run` confines a command as this run would, given `options`."""
        with opened(self.folder) as (ledger, stored):
            settings = with_options(stored, options or Options())
            if not Confinement(settings, ledger).confines(None):
                return {"sandbox": False}
        return {"sandbox": True, **{name: getattr(settings, name) for name in LISTS}}

    @property
    def has_controller(self) -> bool:
        return lock.is_held(self.folder)

    @property
    def has_live_launch(self) -> bool:
        """Whether a worker of this run is at work on this machine, with or without a controller."""
        with opened(self.folder) as (ledger, _):
            return any(is_locked(self.folder / "launches" / launch.id / LOCK) for launch in ledger.live_launches())

    @property
    def has_workers(self) -> bool:
        """The same on any machine. One elsewhere counts until a controller has seen it end, and fetched its files."""
        with opened(self.folder) as (ledger, _):
            return has_workers(self.folder, ledger)

    # Reporting

    def overview(self) -> Json:
        """The status without `value`, `reports` and `jobs`."""
        with opened(self.folder) as (ledger, settings):
            return status.overview(self.folder, ledger, settings)

    def summary(self) -> Json:
        """The overview without `title`, `project`, `result`, `needs` and `active`."""
        with opened(self.folder) as (ledger, settings):
            return status.summary(self.folder, ledger, settings)

    def status(self) -> Json:
        """What `inspan status RUN --json` prints."""
        return status.full(self.folder)

    def value(self, scope: str | None = None) -> Any:
        """What the workflow returned, or else what it last gave to `run.report`; or that scope's last report."""
        with opened(self.folder) as (ledger, _):
            return ledger.reports().get(scope.removesuffix("/")) if scope else ledger.get("value")

    def launches(self, job: str | None = None) -> list[Json]:
        """All launches in the order that they began, or those of one job or scope, each with its `job`."""
        with opened(self.folder) as (ledger, _):
            if job is not None and not ledger.knows(storable(job)):
                raise BadCall(f"run {self.ref} has no job named {job!r}; `inspan status {self.ref}` lists its jobs")
            launches = ledger.outlines(job and storable(job))
            return [status.launch_json(self.folder, it) | {"job": it.job} for it in launches]

    def launch(self, launch: str) -> Json:
        """One entry of `launches`, with its final `message`, clipped if it is long."""
        with opened(self.folder) as (ledger, _):
            record = ledger.launch(storable(launch))
        if record is None:
            raise BadCall(f"run {self.ref} has no launch {launch!r}; `inspan status {self.ref} --json` lists them")
        entry = status.launch_json(self.folder, record)
        long = message_file(record.sealed)
        in_run = not Path(entry["dir"]).is_symlink()
        message = excerpt(Path(entry["dir"], long), MESSAGE_IN_LEDGER) if long and in_run else record.message or ""
        return entry | {"job": record.job, "message": message}

    def steps(self) -> list[Json]:
        """The `name`, `value` and `time` of each recorded step, oldest first."""
        with opened(self.folder) as (ledger, _):
            return status.steps(ledger)

    def journal(self) -> list[Json]:
        """The `time`, `kind` and `text` of each `warning`, `waiting`, `answer`, `redo` and `amend`."""
        with opened(self.folder) as (ledger, _):
            return [{"time": time, "kind": kind, "text": text} for time, kind, text in ledger.journal()]

    def messages(self) -> list[Json]:
        """The `id`, `to`, `kind` (`job` or `scope`), `text` and `time` of each, and the first `launch` that had it."""
        with opened(self.folder) as (ledger, _):
            return messages.listing(ledger)

    def listeners(self) -> list[str]:
        """The scopes that take messages."""
        with opened(self.folder) as (ledger, settings):
            return [scope for scope, refusal in messages.listeners_of(ledger, settings).items() if refusal is None]

    # Driving

    async def resume(self, options: Options | None = None, *, watch: Watcher | None = None) -> Any:
        """Run the workflow from the top, and return its value. Raises what it raises, or `RunPaused`.

        This process keeps its directory: a run that was started in another gets a process of its own.
        """
        options, hooks = options or Options(), passes.Hooks(watch=watch)
        with opened(self.folder, scratch=options.dry_run) as (_, settings):
            here = settings.flow is None or (settings.cwd == str(Path.cwd()) and not options.same_env)
        if here:
            return await passes.resume(self.folder, options, hooks)
        from inspan.runs import apart

        return await apart.resume(self.folder, options, hooks)

    def detach(self, options: Options | None = None) -> None:
        """Resume in the background. Returns once the new controller holds the run."""
        from inspan.runs import apart

        apart.detach(self.folder, options or Options())

    def answer(self, name: str, text: str, *, digest: str | None = None, reason: str = "") -> bool:
        """Record a person's answer: `yes`, `no`, text or JSON, by the decision's type.

        With `digest`, only if that is still what the decision shows. Returns whether a live controller took it, and
        raises `BadCall` if it refused. With no controller, the workflow judges the answer when it is resumed.
        """
        return offer_text(self, name, text, digest, reason).wait()

    def tell(
        self, text: str, *, job: str | None = None, scope: str | None = None, now: bool = False, later: bool = False
    ) -> Receipt:
        """Record a message for a job, or for a scope that listens; with neither, for the only one that it can be for.

        A running launch is stopped for it once its tool call has ended, or with `now` at once.
        With `later`, a `job` that is still to come is taken even if its name looks like a slip for another's.
        """
        refuse_inside_launch("send a message")
        receipt = messages.send(self.folder, text, job, scope, now=now, later=later)
        with opened(self.folder) as (ledger, _):
            while self.has_controller:  # One that is on its way out will never look.
                if (ledger.get("noticed") or 0) >= receipt.message.id or lock.is_held_by_this_thread(self.folder):
                    return replace(receipt, taken=True)
                time.sleep(_POLL)
            # It may have delivered the message, and ended, between two looks.
            return replace(receipt, taken=receipt.message.id in ledger.deliveries())

    def amend(self, **args: object) -> None:
        """Change arguments of the workflow, such as how far it may go. It is recorded, and refused inside a launch."""
        refuse_inside_launch("change a run's arguments")
        with lock.hold(self.folder), opened(self.folder) as (ledger, settings):
            if settings.flow is None:
                raise BadCall(f"run {self.ref} was opened by a program, and has no arguments")
            amended = settings.args | Flow.load(settings.flow, Path(settings.cwd)).encode(args)
            save_settings(ledger, replace(settings, args=amended))
            ledger.note("amend", json.dumps({name: amended[name] for name in args}))
            ledger.commit()

    async def cancel(self, *, take_over: bool = False) -> None:
        """Stop the run and its workers, and wait until they have gone. A run that has finished stays as it is."""
        has_stopped_some = False
        while True:
            try:
                return await self._cancel(take_over)
            except StorageError as error:  # A full disk must not keep a person from stopping what spends, or fills it.
                if await passes.stop_workers(self.folder):
                    has_stopped_some = True  # That may have made room, in which a controller would launch again.
                elif has_stopped_some:
                    partly = "cannot be marked as cancelled, but its workers on this machine are stopped"
                    raise StorageError(f"run {self.ref} {partly}: {error}") from None
                else:
                    raise

    async def _cancel(self, take_over: bool) -> None:
        while True:
            with suppress(RunBusy):
                await passes.cancel(self.folder, take_over=take_over)
                await take_back(self.folder, self.settings.flow)
                return
            with opened(self.folder) as (ledger, _):
                if not ledger.get("cancel"):
                    ledger.put("cancel", True)
                    ledger.commit()
            await asyncio.sleep(_POLL)

    def remove(self) -> list[str]:
        """Delete the run, and say what of its work stays. In a folder of the caller's, only inspan's own files go."""
        return remove(self.folder)


def offer_text(run: StoredRun, name: str, text: str, digest: str | None, reason: str) -> answers.Offer:
    refuse_inside_launch("answer a decision")
    return answers.offer(run.folder, name, digest, lambda decision: read_answer(text, decision.schema), reason)


def refuse_inside_launch(action: str) -> None:
    if inside_launch():
        raise BadCall(f"a worker cannot {action}: this process runs inside a launch. A person must, from their shell")
