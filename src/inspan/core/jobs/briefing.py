"""Turns a job, and what became of its earlier launches, into a launch's folder and process."""

from __future__ import annotations

import json
from collections.abc import Mapping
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
from inspan.core.store.files import lay_out
from inspan.core.store.outputs import files_of
from inspan.core.store.records import Launch

_QUOTED_CHARS = 20_000


def full_prompt(history: History, folder: LaunchFolder, *, forked: bool) -> str:
    job, rejected = history.job, _last_rejected(history)
    earlier = None if forked else session_before(job)
    parts = [session.render(earlier), job.prompt] if earlier else [job.prompt]
    if rejected:
        parts.append(f"An earlier attempt at this job was rejected. Correct this:\n\n{rejected.reason}")
        if files_of(folder, rejected.sealed):
            parts.append(
                f"That attempt's output files are in {folder.inputs / PREVIOUS}. "
                "Your output folder starts empty, so write every output again."
            )
        if rejected.message and rejected.message.strip():
            parts.append(f"That attempt's final message was:\n\n{clip(rejected.message.strip(), _QUOTED_CHARS)}")
    if job.access == "write" and history.cut_short:
        parts.append(
            "An earlier launch of this job was cut short, and may have left edits in the working directory. "
            "Look at the files as they are now, keep what is sound, and finish the job."
        )
    return "\n\n".join(parts)


def _last_rejected(history: History) -> Launch | None:
    return next(reversed(history.rejections), None)


def previous_files(run_folder: Path, history: History) -> dict[str, Path]:
    rejected = _last_rejected(history)
    files = files_of(LaunchFolder.of(run_folder, rejected.id), rejected.sealed) if rejected else {}
    return {f"{PREVIOUS}/{name}": path for name, path in files.items() if path.is_file()}


def write_folder(brief: Brief, invocation: Invocation, inputs: Mapping[str, Content]) -> None:
    folder = brief.folder
    folder.path.mkdir(parents=True)
    folder.inputs.mkdir()
    folder.outputs.mkdir()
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
    env = {**(job._stand_in._env if job._stand_in else {}), **invocation.env, **protocol}
    return Process(invocation.argv, env, workdir, job.timeout, job.stall, policy)
