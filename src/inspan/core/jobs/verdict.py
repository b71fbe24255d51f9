"""Settles every launch: by its `Ending`, or for a candidate by its outputs, type and check."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

from inspan.core.activity import Activity
from inspan.core.callbacks import Callbacks
from inspan.core.jobs.ending import STEPPED_IN, Ending, counted
from inspan.core.jobs.history import History
from inspan.core.jobs.results import result_of
from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall, Blocker, Fail, Reject
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Outcome
from inspan.core.model.result import JobFailed, Result
from inspan.core.model.text import as_footnotes, clip
from inspan.core.model.values import to_json
from inspan.core.reporter import Reporter
from inspan.core.store import outputs
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Launch, Owner

MAX_REASON_CHARS = 50_000
MAX_NOTES_CHARS = 16 * 2**20


@dataclass
class Judge:
    folder: Path
    ledger: Ledger
    activity: Activity
    callbacks: Callbacks
    reporter: Reporter
    caps_cost: Callable[[], bool]
    """Whether the run gives its launches a cap on their cost."""
    wants_a_verdict: Callable[[History], Awaitable[bool]]
    """Asks the person who had the job whether to judge what they left."""
    undecided: set[str] = field(default_factory=set)
    """Candidates whose check ended in a failed job of its own. They stay candidates, so that a replay does the same."""
    _warnings: dict[str, Sequence[str]] = field(default_factory=dict)
    """By launch. They may be why it fails, so they go into its reason."""

    async def conclude(self, launch: Launch, folder: LaunchFolder, ending: Ending) -> None:
        """Record an ended launch, as a candidate or with its outcome."""
        exit, report, usage, verdict, met_a_limit = ending
        launch.message, launch.denied = outputs.message_of(folder, report.text), list(dict.fromkeys(report.denied))
        if exit.warnings:
            self._warnings[launch.id] = exit.warnings
            self.reporter.warn_once(launch.job, exit.warnings)
        # Before the model's first answer, some CLIs have saved nothing that they can continue.
        if not verdict or report.text or launch.usage.launches or report.used_tools:
            launch.native = report.native
        if verdict:
            by_budget = met_a_limit or (report.cap == "cost" and self.caps_cost())
            launch.settle(*verdict, final=False if verdict[0] is Outcome.CAPPED and by_budget else None)
        elif (long := outputs.keep_if_long(folder, report.text)) or not outputs.is_empty(folder):
            try:
                launch.sealed = await self.activity.on_disk(outputs.seal, folder, long)
                launch.message = None if long else launch.message
            except Reject as refusal:
                launch.settle(Outcome.REJECTED, str(refusal.reason))
        launch.ended, launch.usage = exit.time, counted(launch, usage)
        self._save(launch)

    async def judge(self, history: History) -> None:
        """Settle the last launch, which is a candidate, and commit the verdict."""
        if history.launches[-1].by_hand and not await self._is_offered(history):
            self.settle(history, Outcome.INTERRUPTED, "a person worked on it, and handed it back")
        elif history.unheard:
            self.settle(history, Outcome.INTERRUPTED, STEPPED_IN)
        else:
            await self._give_verdict(history)
        self.ledger.commit()

    async def _is_offered(self, history: History) -> bool:
        """Whether the person who had the job wants their work judged."""
        launch, wanted = history.launches[-1], await self.wants_a_verdict(history)
        if wanted and not history.unheard and launch.message == "":  # The agent's last words stand.
            launch.message = next((it.message for it in reversed(history.launches) if it.message), "")
        return wanted

    async def _give_verdict(self, history: History) -> None:
        job, launch = history.job, history.launches[-1]
        files = outputs.files_of(LaunchFolder.of(self.folder, launch.id), launch.sealed) if job.outputs else {}
        # A required output is a file, or a folder with a file in it.
        missing = [it for it in job.outputs if it not in files and not any(name.startswith(f"{it}/") for name in files)]
        try:
            history.result = None if missing else await self._checked(history, launch)
            if missing:
                self.settle(history, Outcome.MISSING, f"missing from the output folder: {', '.join(missing)}")
            elif not history.unheard:  # Else it stays a candidate, which the next turn of the loop interrupts.
                self.settle(history, Outcome.ACCEPTED)
        except Reject as rejection:
            self.settle(history, Outcome.REJECTED, str(rejection.reason), final=rejection.final)
        except (Fail, JobFailed):
            self.undecided.add(launch.id)
            raise

    def settle(self, history: History, outcome: Outcome, reason: str = "", *, final: bool = False) -> None:
        """Give the last launch its verdict, at the next commit."""
        history.launches[-1].settle(outcome, clip(reason, MAX_REASON_CHARS), final=final)
        self._save(history.launches[-1])

    def fail(self, history: History) -> JobFailed:
        last, reason = history.launches[-1], history.failure
        assert last.outcome and reason is not None
        self.ledger.set_failure(history.revision, reason)  # For `status` and `--redo-failed`, which know no limits.
        self.reporter.tell("failed", history.name, reason, outcome=last.outcome)
        ids, usage = tuple(it.id for it in history.launches), sum((it.usage for it in history.launches), Usage())
        return JobFailed(
            history.name, reason, last.outcome, ids, last.message or "", usage, last.ended or 0, last.notes
        )

    async def recall(self, history: History) -> Result:
        """A result from an earlier pass, if it is still what was accepted."""
        self.reporter.tell("reused", history.name)
        await self._require_intact(history)
        try:
            return result_of(history, self.folder)
        except Reject as misfit:
            await self._block(history, f"the accepted value of job {history.name!r} no longer fits: {misfit.reason}")

    async def reopen(self, history: History) -> None:
        """Make a checked launch a candidate again, for `--recheck`."""
        launch = history.launches[-1]
        if launch.outcome is Outcome.ACCEPTED:
            await self._require_intact(history)
        # If a rejected launch's files were refused, there is nothing to check.
        elif launch.outcome is not Outcome.REJECTED or not (
            launch.sealed or outputs.is_empty(LaunchFolder.of(self.folder, launch.id))
        ):
            return
        launch.outcome = None
        if self.ledger.forget_steps_of_check(launch.id):
            self.ledger.commit()

    async def _checked(self, history: History, launch: Launch) -> Result:
        def note(facts: dict[str, Any]) -> None:
            try:
                if len(encoded := to_json(launch.notes | facts)) > MAX_NOTES_CHARS:
                    raise ValueError(f"they are over {MAX_NOTES_CHARS // 2**20} MiB; write a file and note its path")
            except ValueError as error:
                raise BadCall(f"job {history.name!r}: its notes must have a JSON form: {error}") from None
            launch.notes.update(json.loads(encoded))

        job, result = history.job, result_of(history, self.folder)
        if job.check is None:
            if launch.denied and not job.outputs:
                doubt = f"it was refused the use of {', '.join(launch.denied)}, and nothing shows that it did without"
                if job.access == "write":
                    raise Reject(f"{doubt}; give it that access, or add a check and resume with --recheck", final=True)
                self.reporter.tell("warning", history.name, doubt)  # Refusals are what read access is for.
            return result
        await self.activity.before("check", history.name, "its candidate has no verdict")
        self.reporter.tell("checking", history.name, attempt=launch.attempt, usage=launch.usage)
        launch.notes.clear()
        owner = Owner("check", history.name, launch.id)
        candidate = replace(result, _note=note, _env=lambda: job.stand_in.env if job.stand_in else {})
        if rejection := await self.callbacks.check(owner, job.check, candidate):
            raise rejection
        if not launch.sealed:
            return result
        # A check may tidy the files; what it leaves is the result.
        folder = LaunchFolder.of(self.folder, launch.id)
        launch.sealed = await self.activity.on_disk(outputs.seal, folder, outputs.message_file(launch.sealed))
        return result_of(history, self.folder)

    def _save(self, launch: Launch) -> None:
        if launch.outcome and (warnings := self._warnings.pop(launch.id, ())) and launch.reason:
            launch.reason += as_footnotes(warnings)
        self.ledger.save_launch(launch)
        if launch.outcome:
            text = (launch.reason + (f" (denied: {', '.join(launch.denied)})" if launch.denied else "")).strip()
            details = {"attempt": launch.attempt, "outcome": launch.outcome, "usage": launch.usage}
            self.reporter.tell("settled", launch.job, text, **details)

    async def _require_intact(self, history: History) -> None:
        if sealed := history.launches[-1].sealed:
            folder = LaunchFolder.of(self.folder, history.launches[-1].id)
            if path := await self.activity.on_disk(outputs.first_changed, folder, sealed):
                message = f"{path}, a result of job {history.name!r}, was changed or deleted after it was accepted"
                await self._block(history, message)

    async def _block(self, history: History, message: str) -> NoReturn:
        await self.activity.suspend(Blocker("changed", message, self.reporter.redo(history.name)))
