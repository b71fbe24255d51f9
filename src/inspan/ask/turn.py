"""One turn: a request to a worker, and what code saw come of it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from inspan import BadCall, Fail, Fallback, Job, JobFailed, Outcome, Reject, Result, Run, Session, Usage, Worker
from inspan._secrets import start_of
from inspan.workspace import Aside, Conflict, in_place, snapshots_of, writing
from inspan.workspace import read_only as do_read_only
from inspan.workspace.work import Work, launches_of

MAX_RESPONSE_CHARS = 2**20
MAX_GUIDANCE_CHARS = 64_000
JOB = "ask"


@dataclass(frozen=True)
class Answer:
    status: Literal["succeeded", "failed", "max_iterations", "interrupted"]
    response: str = ""
    """The worker's last message, which is partial unless the turn succeeded."""
    changed_files: list[str] = field(default_factory=list)
    """In the workspace, by the diff."""
    usage: Usage = field(default_factory=Usage)
    """The sum over the turn's launches."""
    error: str | None = None
    session: Session | None = None
    """The conversation to continue with `after`. A turn that did not succeed adds nothing to it."""
    response_file: Path | None = None
    """Has all of a response that is too long for `response`, which then has its start."""
    unverified: list[str] = field(default_factory=list)
    """Files that the user kept changing, so that `verify` has not passed on them as they were at the apply."""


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

    With `verify`, the work is done in a copy, and reaches the workspace only once that command passes.
    """
    check_options(prompt, read_only=read_only, verify=verify)
    folder = snapshots_of(run, workspace).folder
    with nullcontext() if read_only else writing(run, workspace):
        job = Job(
            JOB,
            _preamble(folder, include, None if verify else after) + prompt,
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
            elif verify:
                result = await _aside(run, job, verify)
            else:
                result = await _in_place(run, job)
            answer = _success(result, prompt, Aside(run, JOB, workspace))
        except JobFailed as failure:
            capped = failure.outcome is Outcome.CAPPED
            answer = Answer("max_iterations" if capped else "failed", failure.text, error=failure.reason, session=after)
        except Fail as failure:
            answer = Answer("failed", error=str(failure), session=after)
        return await observed(run, answer, workspace)


async def _in_place(run: Run, job: Job) -> Result:
    work = Work(run, JOB, job.workdir)
    try:
        begin = partial(in_place.begin, work)
        return await run.do(replace(job, prepare=begin, prepare_again=begin))
    finally:
        await work.in_thread(in_place.end, work)


async def _aside(run: Run, job: Job, verify: str) -> Result:
    async def check(_: Result) -> None:
        if failure := (await aside.exec(verify)).failure:
            raise Reject(failure)

    async with Aside(run, JOB, job.workdir) as aside:
        try:
            result = await aside.do(replace(job, check=check))
        except JobFailed as failure:
            failure.reason = aside.at_home(failure.reason)
            if patch := await aside.discard():
                failure.reason += f"\nNothing was applied. The discarded changes are in {patch}"
            raise
        try:
            await aside.apply(reverify=verify)
        except Conflict as conflict:
            await run.block("conflict", str(conflict))
    return result


def _success(result: Result, prompt: str, aside: Aside) -> Answer:
    session = _without_preamble(result.session, prompt)
    session["turns"][-1]["reply"] = aside.at_home(session["turns"][-1]["reply"])
    if file := result.text_file:
        with file.open(encoding="utf-8", errors="replace", newline="") as reply:
            if len(start := reply.read(MAX_RESPONSE_CHARS + 1)) > MAX_RESPONSE_CHARS:
                return Answer("succeeded", start_of(start, MAX_RESPONSE_CHARS), session=session, response_file=file)
    return Answer("succeeded", aside.at_home(result.text), session=session)


def check_options(prompt: str, *, read_only: bool, verify: str | None) -> None:
    if not prompt.strip():
        raise BadCall("the prompt is empty; give one as an argument, or on stdin")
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
    async with Aside(run, JOB, workspace) as aside:
        await aside.diff()
    return replace(answer, changed_files=aside.in_folder, usage=usage, unverified=aside.unverified)


def _without_preamble(session: Session, prompt: str) -> Session:
    """Every turn brings the guidance anew, so history need not repeat it. A prompt that was cut to size stays so."""
    last = session["turns"][-1]
    last["prompt"] = min(prompt, last["prompt"], key=len)
    return session


def _preamble(folder: Path, include: Sequence[Path], after: Session | None) -> str:
    """Harnesses differ in which files they read by themselves, and a plain command reads none."""
    text = read_guidance(folder)
    guidance = f"The project's guidance, from AGENTS.md:\n<guidance>\n{text}\n</guidance>\n\n" if text else ""
    if after and after["native"] and after["workdir"] != str(folder):  # Its own session is full of the old paths.
        guidance += f"Your last turn was in {after['workdir']}. From now on, use only your current directory.\n\n"
    return guidance + (f"Other folders that you may use: {', '.join(map(str, include))}\n\n" if include else "")
