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
from inspan.workspace.edits import launches_of

MAX_GUIDANCE_CHARS = 64_000
JOB = "ask"


@dataclass(frozen=True)
class Answer:
    status: Literal["succeeded", "failed", "max_iterations", "interrupted"]
    response: str = ""
    """The worker's last message, which is partial unless the turn succeeded."""
    changed_files: list[str] = field(default_factory=list)
    """From the diff. After a restore, the files that it could not take back."""
    usage: Usage = field(default_factory=Usage)
    """The sum over the turn's launches."""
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
        await edits.candidate()
        if result.denied and not verify:
            doubt = f"it was refused the use of {', '.join(result.denied)}, and nothing shows that it did without"
            raise Reject(f"{doubt}; give it that access, or have the work verified", final=True)
        if verify and (failure := (await run.exec(verify, workdir=workspace)).failure):
            raise Reject(failure)

    with nullcontext() if read_only else writing(run, workspace):
        job = Job(
            JOB,
            _preamble(folder, include) + prompt,
            key=prompt,  # The worker may edit AGENTS.md, and that makes it no other job.
            worker=worker,
            after=after,
            workdir=workspace,
            include=include,
            max_turns=max_iterations,
        )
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


def read_guidance(folder: Path) -> str:
    """The start of the folder's AGENTS.md, if it has one."""
    path = folder / "AGENTS.md"
    if not path.is_file():
        return ""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text, more = file.read(MAX_GUIDANCE_CHARS).strip(), file.read(1)
    except OSError as error:
        raise BadCall(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadCall(f"{path} is not UTF-8 text; save it as UTF-8") from None
    return text + ("\n[It goes on. Read the rest in AGENTS.md.]" if more else "")


async def observed(run: Run, answer: Answer, workspace: Path | None = None) -> Answer:
    """`answer` with the diff and the spending of the launches that have ended."""
    usage = sum((launch.usage for launch in launches_of(run, JOB)), Usage())
    return replace(answer, changed_files=(await Edits(run, JOB, workspace).diff()).paths, usage=usage)


def _without_preamble(session: Session, prompt: str) -> Session:
    """Every turn brings the guidance anew, so history need not repeat it. A prompt that was cut to size stays so."""
    last = session["turns"][-1]
    last["prompt"] = min(prompt, last["prompt"], key=len)
    return session


def _preamble(folder: Path, include: Sequence[Path]) -> str:
    """Harnesses differ in which files they read by themselves, and a plain command reads none."""
    text = read_guidance(folder)
    guidance = f"The project's guidance, from AGENTS.md:\n<guidance>\n{text}\n</guidance>\n\n" if text else ""
    return guidance + (f"Other folders that you may use: {', '.join(map(str, include))}\n\n" if include else "")
