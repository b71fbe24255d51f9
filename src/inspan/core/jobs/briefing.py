"""Turns a job, and what became of its earlier launches, into a launch's folder and process."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from inspan.core.jobs.history import History
from inspan.core.model import session
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import PREVIOUS, Content, session_before
from inspan.core.model.policy import Policy
from inspan.core.model.text import clip, storable
from inspan.core.model.worker import Brief, Invocation, Worker
from inspan.core.seams.launcher import Process
from inspan.core.seams.stream import Follower
from inspan.core.store.files import lay_out
from inspan.core.store.outputs import carry_over, files_of
from inspan.core.store.records import Launch, Sent

_QUOTED_CHARS = 20_000
_RECALLED_EVENTS = 200
_SPEAKERS = {"message": "You said", "tool_call": "You called", "tool_result": "It returned", "denied": "It was refused"}
_WORK_KEPT = "Look at the working directory as it is now. The output folder has the files that you had written there."
_BY_HAND = "The user has worked on this job by hand. Look at the files as they are now, and keep their changes."


def full_prompt(history: History, folder: LaunchFolder, done: str, *, forked: bool) -> str:
    """For a launch that has no memory of the job. `done` is the account of the launches that it continues."""
    job, rejected = history.job, _last_rejected(history)
    earlier = None if forked else session_before(job)
    recalled = [session.render(earlier)] if earlier else []
    parts = [*(map(job.stand_in.inward, recalled) if job.stand_in else recalled), job.prompt]
    if rejected:
        parts.append(f"An earlier attempt at this job was rejected. Correct this:\n\n{rejected.reason}")
        if files_of(folder, rejected.sealed):
            parts.append(
                f"That attempt's output files are in {folder.inputs / PREVIOUS}. "
                "Your output folder starts empty, so write every output again."
            )
        if rejected.message and rejected.message.strip():
            parts.append(f"That attempt's final message was:\n\n{clip(rejected.message.strip(), _QUOTED_CHARS)}")
    if done:
        parts.append(f"You had begun this job, and were interrupted. {_WORK_KEPT} What you had done:\n\n{done}")
    if any(launch.by_hand for launch in history.launches):
        parts.append(_BY_HAND)
    elif job.access == "write" and history.cut_short and not done:
        parts.append(
            "An earlier launch of this job was cut short, and may have left edits in the working directory. "
            "Look at the files as they are now, keep what is sound, and finish the job."
        )
    return "\n\n".join([*parts, *_quoted(history.inbox())])


def continuing_prompt(history: History, source: Launch) -> str:
    """For a launch that goes on with the conversation of `source`."""
    parts = [f"You were interrupted; a tool call that was cut off may be half done. {_WORK_KEPT}"]
    if any(launch.by_hand for launch in history.launches[history.launches.index(source) :]):
        parts = [_BY_HAND]
    return "\n\n".join([*parts, *_quoted(history.new_to(source)), "Go on from there, and finish the job."])


def _quoted(sent: Iterable[Sent]) -> list[str]:
    texts = [f"<message>\n{it.text}\n</message>" for it in sent if it.kind != "attach"]
    return texts and ["The user has written to you about this job. Follow this over anything earlier:", *texts]


def account_of(run_folder: Path, launches: Sequence[Launch], worker: Worker) -> str:
    """What they said and did, for a worker that cannot continue their conversation."""
    lines: deque[str] = deque(maxlen=_RECALLED_EVENTS)
    for launch in launches:
        reader = worker.reader(launch.fork)
        if launch.worker == worker.name and reader.streams:
            for batch in Follower(LaunchFolder.of(run_folder, launch.id), reader).read(ended=True):
                said = ((f"{_SPEAKERS[it.kind]} {it.tool or ''}", it.text) for it in batch if it.kind in _SPEAKERS)
                lines.extend(f"{who.strip()}: {clip(text, _QUOTED_CHARS)}" for who, text in said)
        elif launch.message and launch.message.strip():
            lines.append(f"{_SPEAKERS['message']}: {launch.message.strip()}")
    return clip("\n".join(lines), session.FULL_CHARS)


def _last_rejected(history: History) -> Launch | None:
    return next(reversed(history.rejections), None)


def previous_files(run_folder: Path, history: History) -> dict[str, Path]:
    rejected = _last_rejected(history)
    files = files_of(LaunchFolder.of(run_folder, rejected.id), rejected.sealed) if rejected else {}
    return {f"{PREVIOUS}/{name}": path for name, path in files.items() if path.is_file()}


def write_folder(
    brief: Brief, invocation: Invocation, inputs: Mapping[str, Content], begun: LaunchFolder | None = None
) -> None:
    """`begun` is the launch whose outputs this one goes on with."""
    folder = brief.folder
    folder.path.mkdir(parents=True)
    folder.inputs.mkdir()
    # A conversation that is resumed with no new prompt knows only the folder that it was last told of.
    carry_over(begun, folder, shared=brief.by_hand == "resume")
    folder.prompt.write_bytes(storable(invocation.prompt).encode())
    if brief.schema is not None:
        folder.schema.write_text(json.dumps(brief.schema, indent=2))
    lay_out(invocation.files, folder.path)
    lay_out(inputs, folder.inputs)


def job_policy(allowed: Policy, brief: Brief, worker: Worker) -> Policy:
    folders = [brief.workdir, *(brief.workdir / path for path in brief.job.include)]
    policy = replace(allowed, agent=getattr(worker, "footprint", None))
    if brief.job.access == "write":
        return policy.widened(write=folders)
    elsewhere = [path for path in policy.write if not any(path.is_relative_to(it.resolve()) for it in folders)]
    return replace(policy, write=elsewhere).widened(read=folders)


def process_for(
    brief: Brief, invocation: Invocation, launch: Launch, workdir: Path | None, policy: Policy | None
) -> Process:
    folder, job = brief.folder, brief.job
    protocol = {
        "INSPAN_PROMPT_FILE": str(folder.prompt),
        "INSPAN_IN": str(folder.inputs),
        "INSPAN_OUT": str(folder.outputs),
        "INSPAN_PROBLEM": str(folder.problem),
        "INSPAN_ACCESS": brief.job.access,
        "INSPAN_JOB": launch.job.replace("\0", "\\0"),
        "INSPAN_LAUNCH": launch.id,
        "INSPAN_ATTEMPT": str(launch.attempt),
    }
    if brief.schema is not None:
        protocol["INSPAN_SCHEMA"] = str(folder.schema)
    env = {**(job.stand_in.env if job.stand_in else {}), **invocation.env, **protocol}
    return Process(invocation.argv, env, workdir, job.timeout, job.stall, policy)
