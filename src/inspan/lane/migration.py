"""Going on with a build that release 0.1.0 began.

Its builder worked on the lane's branch, where its own commits and those of rejected attempts piled up, and what its
check had proved was kept in a step. Today only the files count, and the proof is a note of the launch.
"""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from inspan import Result, Run, runs
from inspan.workspace.checkouts import commits
from inspan.workspace.checkouts.working import Working


async def upgrade(run: Run, working: Working, start: str) -> None:
    """Put the branch back where the unfinished build began, and keep all that it did as that job's files."""
    steps = _steps(run)
    begun = [name.removesuffix("/prompt") for name in steps if re.fullmatch(r"build-\d+/prompt", name)]
    if unfinished := [job for job in begun if f"{job}/proof" not in steps]:
        heads = [start, *filter(None, (_head_from(name, value) for name, value in steps.items()))]
        await run.step("upgrade", partial(_take_over, working, unfinished[-1], heads[-1]))


def notes_of(run: Run, job: str, result: Result) -> dict[str, Any]:
    """For a launch that was accepted just before its controller died."""
    revision = _steps(run)[f"{job}/{result.launch}"]
    return {"revision": revision, "start": _steps(run)["upgrade"]}


def was_asked_before(run: Run, head: int) -> bool:
    """Whether the old release reviewed that head. Its approval showed no texts, and more would void an answer."""
    return f"review-{head}/1/prompt" in _steps(run)


async def _take_over(working: Working, job: str, start: str) -> str:
    checkout, repository = working.checkout, working.checkout.repository
    tip = await working.tip()
    if checkout.commit:
        checkout.note(job=job)
        await checkout.measure_from(start)
    elif tip != start:
        await working.keep_draft(job, await commits.tree_of(repository, tip), start)
    await repository.git("update-ref", f"refs/heads/{working.own_git.branch}", start, tip)
    return start


def _steps(run: Run) -> dict[str, Any]:
    steps = runs.find(run.folder).steps()
    return {it["name"].removeprefix(run.prefix): it["value"] for it in steps if it["name"].startswith(run.prefix)}


def _head_from(name: str, value: Any) -> str | None:
    if re.fullmatch(r"ship-\d+/\w+", name):
        value = value["moved"]
    elif not re.fullmatch(r"send-back-\d+|adopted|build-\d+/proof", name):
        return None
    return value and str(value.get("revision", value)["commit"])
