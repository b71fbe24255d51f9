"""One turn: a request to a worker, and what code saw come of it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from inspan import BadCall, Fail, Fallback, Job, JobFailed, Outcome, Reject, Result, Run, Session, Usage, Worker
from inspan.workspace import Edits, snapshots_of, writing
from inspan.workspace import read_only as do_read_only

MAX_GUIDANCE_CHARS = 64_000
JOB = "ask"


@dataclass(frozen=True)
class Spent:
    """The sum over a turn's launches."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    duration_ms: int = 0
    iterations: int = 0
    context_tokens: int = 0


@dataclass(frozen=True)
class Answer:
    status: Literal["succeeded", "failed", "max_iterations", "interrupted"]
    response: str = ""
    """The worker's last message, which is partial unless the turn succeeded."""
    changed_files: list[str] = field(default_factory=list)
    """From the diff. After a restore, the files that it could not take back."""
    usage: Spent = Spent()
    error: str | None = None
    session: Session | None = None
    """The conversation to continue with `after`. A turn that did not succeed adds nothing to it."""


async def ask(
    run: Run,
    prompt: str,
    *,
    after: Session | None = None,
    workspace: Path | None = None,
    worker: Worker | Fallback | None = None,
    read_only: bool = False,
    verify: str | None = None,
    include: Sequence[Path] = (),
    max_iterations: int | None = None,
) -> Answer:
    """Ask a worker to do something in `workspace`, by default the work directory. Call it once in each scope.

    With `verify`, that command's failures go back to the worker, and a turn that does not succeed is undone.
    """
    check_options(prompt, read_only=read_only, verify=verify)
    folder, edits = snapshots_of(run, workspace).folder, Edits(run, JOB, workspace)

    async def check(result: Result) -> None:
        if edits.undone:
            raise Reject("its changes were taken back", final=True)
        await edits.diff()  # First, so that what the command writes is not counted as the worker's.
        if verify and not (completed := await run.exec(verify, workdir=workspace)).ok:
            ending = "ran out of time" if completed.code is None else f"exited with {completed.code}"
            raise Reject(f"`{verify}` {ending}:\n{completed.output}".rstrip())

    with nullcontext() if read_only else writing(run, workspace):
        # A step, because the worker may edit AGENTS.md, and a changed prompt would be another job.
        guidance = await run.step("guidance", _guidance, folder)
        folders = f"Other folders that you may use: {', '.join(map(str, include))}\n\n" if include else ""
        job = Job(JOB, guidance + folders + prompt, worker=worker, after=after, workdir=workspace, include=include)
        job = replace(job, max_turns=max_iterations)
        try:
            if read_only:
                result = await do_read_only(run, job)
            else:
                result = await run.do(replace(job, prepare=edits.prepare, check=check))
            answer = Answer("succeeded", result.text, session=_without_preamble(result.session, prompt))
        except JobFailed as failure:
            capped = failure.outcome is Outcome.CAPPED
            answer = Answer("max_iterations" if capped else "failed", failure.text, error=failure.reason, session=after)
        except Fail as failure:
            answer = Answer("failed", error=str(failure), session=after)
        answer = await observed(run, answer, workspace)
        if verify and answer.status != "succeeded":
            restored = await edits.undo()
            left = [path for path in answer.changed_files if path not in restored.paths]
            answer = replace(answer, changed_files=left, error=f"{answer.error}\n{restored}")
        return answer


def check_options(prompt: str, *, read_only: bool, verify: str | None) -> None:
    if not prompt.strip():
        raise BadCall("the prompt is empty; give one with -p TEXT, or on stdin")
    if verify is not None and not verify.strip():
        raise BadCall("--verify is empty; give a command such as 'pytest -q'")
    if verify and read_only:
        raise BadCall("--verify judges edits, and a --read-only turn makes none; drop one of the two")


async def observed(run: Run, answer: Answer, workspace: Path | None = None) -> Answer:
    """`answer` with the diff and the spending of the launches that have ended."""
    launches = run.launches(JOB)
    usage = sum((launch.usage for launch in launches), Usage())
    duration_ms = round(1000 * sum(launch.ended - launch.started for launch in launches))
    spent = Spent(usage.input_tokens, usage.output_tokens, usage.cost, duration_ms, usage.turns, usage.context_tokens)
    return replace(answer, changed_files=(await Edits(run, JOB, workspace).diff()).paths, usage=spent)


def _without_preamble(session: Session, prompt: str) -> Session:
    """Every turn brings the guidance anew, so history need not repeat it. A prompt that was cut to size stays so."""
    last = session["turns"][-1]
    last["prompt"] = min(prompt, last["prompt"], key=len)
    return session


def _guidance(folder: Path) -> str:
    """Harnesses differ in which files they read by themselves, and a plain command reads none."""
    path = folder / "AGENTS.md"
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text, more = file.read(MAX_GUIDANCE_CHARS).strip(), file.read(1)
    text += "\n[It goes on. Read the rest in AGENTS.md.]" if more else ""
    return text and f"The project's guidance, from AGENTS.md:\n<guidance>\n{text}\n</guidance>\n\n"
