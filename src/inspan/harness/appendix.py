"""What an agent is told, around the prompt, about the files and the answer that its job expects."""

from __future__ import annotations

import json
import re
from collections.abc import Collection

from inspan.core.model.worker import Brief

_MARKER = "INSPAN-PROBLEM:"
_MARKED = re.compile(rf"[\s*`]*{_MARKER}[\s*`]*(.*)", re.DOTALL)
_LISTED_INPUTS = 50


def appendix(brief: Brief) -> str:
    job, folder = brief.job, brief.folder
    # Project memory knows the transcripts of launches by this opening, so that it never feeds on them.
    notes = ["Nobody can answer questions during this job."]
    if brief.fork is not None:
        notes.append("These notes replace those of earlier turns.")
    if job.inputs:
        notes.append(f"Input files are in the input folder, {folder.inputs}: {_names(job.inputs, _LISTED_INPUTS)}.")
    if job.include:
        notes.append(f"You may also use these folders: {', '.join(map(str, job.include))}.")
    if job.outputs:
        notes.append(f"Write these files in the output folder, {folder.outputs}: {_names(job.outputs)}.")
    elif job.access == "write":
        notes.append(f"The output folder, for any files that you are asked to hand back, is {folder.outputs}.")
    if brief.schema is not None:
        schema = json.dumps(brief.schema, ensure_ascii=False)
        notes.append(f"Your final message must be one JSON value and nothing else, valid for this schema: {schema}")
    if job.access == "write":
        notes.append("Before your final message, wait for the background work that you need, and stop the rest.")
        notes.append(f"If the job cannot be done, write the reason in {folder.problem} and stop.")
    else:
        notes.append("You can read files but not change them.")
        notes.append(f"If the job cannot be done, answer instead with `{_MARKER} ` followed by the reason.")
    return "\n".join(["<job-notes>", *(f"- {note}" for note in notes), "</job-notes>\n"])


def as_no_command(prompt: str, *marks: str) -> str:
    """An agent takes a prompt that begins with one of its `marks` for a command of its own."""
    return f"The request:\n{prompt}" if prompt.lstrip().startswith(marks) else prompt


def problem_in(message: str) -> str | None:
    """The reason, if a final message or its last line opens with the marker. A mention elsewhere is only a mention."""
    marked = _MARKED.match(message) or _MARKED.match(message.rstrip().rpartition("\n")[2])
    return marked and (marked[1].strip("`* \n") or "the agent gave no reason")


def _names(names: Collection[str], limit: int | None = None) -> str:
    shown = [json.dumps(name, ensure_ascii=False) for name in list(names)[:limit]]
    return ", ".join(shown) + (f" and {len(names) - len(shown)} more" if len(shown) < len(names) else "")
