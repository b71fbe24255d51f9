"""Judging a candidate: its outputs, its type, then the job's check."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from types import MappingProxyType
from typing import Any, NoReturn

from inspan.core.assignment import Assignment
from inspan.core.checks import run_check
from inspan.core.flights import tell_settled
from inspan.core.model.errors import Blocker, Fail, JobFailed, Reject
from inspan.core.model.job import session_before
from inspan.core.model.outcomes import Outcome
from inspan.core.model.result import Result
from inspan.core.model.text import clip
from inspan.core.model.values import from_message
from inspan.core.store import outputs
from inspan.core.store.records import Launch

MAX_VALUE_BYTES = 32 * 2**20
MAX_REASON_CHARS = 50_000


async def judge(work: Assignment, launch: Launch) -> Result | None:
    """Settle a candidate and commit the verdict. Returns its result if it is accepted."""
    result, files = None, outputs.files_of(work.folder_of(launch), launch.sealed)
    if missing := [name for name in work.job.outputs if not _is_among(name, files)]:
        settle(work, launch, Outcome.MISSING, f"missing from the output folder: {', '.join(missing)}")
    else:
        try:
            result = await _checked(work, launch)
            settle(work, launch, Outcome.ACCEPTED)
        except Reject as rejection:
            settle(work, launch, Outcome.REJECTED, str(rejection.reason), final=rejection.final)
        except (Fail, JobFailed):
            work.engine.undecided.add(launch.id)
            raise
    work.engine.ledger.commit()
    return result


def settle(work: Assignment, launch: Launch, outcome: Outcome, reason: str = "", *, final: bool = False) -> None:
    launch.settle(outcome, clip(reason, MAX_REASON_CHARS), final=final)
    work.mark_failed(None)
    work.engine.ledger.save_launch(launch)
    tell_settled(work.engine, launch)


async def recall(work: Assignment, launch: Launch) -> Result:
    """A result from an earlier pass, if it is still what was accepted."""
    await _require_intact(work, launch)
    try:
        return _result(work, launch)
    except Reject as misfit:
        return await _block(work, f"the accepted value of job {work.name!r} no longer fits its type: {misfit.reason}")


async def reopen(work: Assignment, launch: Launch) -> None:
    """Make a checked launch a candidate again, for `--recheck`."""
    if launch.outcome is Outcome.ACCEPTED:
        await _require_intact(work, launch)
        launch.outcome = None
    elif launch.outcome is Outcome.REJECTED and (launch.sealed or outputs.is_empty(work.folder_of(launch))):
        launch.outcome = None  # Unless its files were refused: then there is nothing to check.


def _is_among(output: str, files: Collection[str]) -> bool:
    """A required output is a file, or a folder with a file in it."""
    return output in files or any(name.startswith(f"{output}/") for name in files)


async def _checked(work: Assignment, launch: Launch) -> Result:
    engine, result = work.engine, _result(work, launch)
    if work.job.check is None:
        return result
    engine.tell("checking", work.name, attempt=launch.attempt, usage=launch.usage)
    if rejection := await run_check(engine, f"job {work.name!r}", work.job.check, result):
        raise rejection
    if not launch.sealed:
        return result
    # A check may tidy the files; what it leaves is the result.
    launch.sealed = await engine.on_disk(outputs.seal, work.folder_of(launch), outputs.message_file(launch.sealed))
    return _result(work, launch)


def _result(work: Assignment, launch: Launch) -> Result:
    message: str | Path = launch.message or ""
    files = {}
    if launch.sealed:
        folder = work.folder_of(launch)
        files = outputs.files_of(folder, launch.sealed)
        if long := outputs.message_file(launch.sealed):
            message = folder.path / long
    return Result(
        launch=launch.id,
        value=None if work.job.returns is None else _value(message, work.job.returns),
        files=MappingProxyType(files),
        usage=launch.usage,
        worker=launch.worker,
        workdir=work.workdir,
        ended=launch.ended or 0,
        _message=message,
        _prompt=work.job.prompt,
        _earlier=session_before(work.job),
        _native=launch.native,
    )


def _value(message: str | Path, kind: Any) -> Any:
    if isinstance(message, Path):
        if message.stat().st_size > MAX_VALUE_BYTES:
            raise Reject(f"the final message is over {MAX_VALUE_BYTES // 2**20} MiB; give a shorter one")
        message = message.read_bytes().decode(errors="replace")
    try:
        return from_message(message, kind)
    except ValueError as error:
        raise Reject(f"the final message must be JSON that fits the schema, and nothing else: {error}") from None


async def _require_intact(work: Assignment, launch: Launch) -> None:
    if not launch.sealed:
        return
    if path := await work.engine.on_disk(outputs.first_changed, work.folder_of(launch), launch.sealed):
        await _block(work, f"{path}, a result of job {work.name!r}, was changed or deleted after it was accepted")


async def _block(work: Assignment, message: str) -> NoReturn:
    await work.engine.motion.suspend(Blocker("changed", message, work.engine.command("resume", "--redo", work.name)))
