"""How each check ended on a commit, and what a red one has to say for itself."""

from __future__ import annotations

import re
from dataclasses import dataclass

from inspan._secrets import masked
from inspan.lane.github.gh import Gh, unless_refused
from inspan.lane.github.signals import Check

FAULTS = {"FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"}
"""The other ways to be red, such as a cancel or a wait for approval, say nothing of the files."""
_JOB = re.compile(r"/actions/runs/\d+/job/(\d+)")
_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;?]*[A-Za-z]|[\0-\x08\x0b-\x1f\x7f]", re.MULTILINE)
_END_CHARS = 6000
_READ_CHARS = 200_000


@dataclass(frozen=True)
class Ending:
    check: Check
    said: str = ""


async def endings_on(gh: Gh, commit: str) -> list[Ending]:
    """Of the latest check runs and commit statuses that have ended. A token that may not read them finds none."""
    endings = []
    for page in await unless_refused(gh.pages(f"commits/{commit}/check-runs"), []):
        for it in (it for it in page["check_runs"] if it["conclusion"]):
            said = "\n".join(filter(None, (it["output"].get(part) for part in ("title", "summary", "text"))))
            endings.append(Ending(Check(it["name"], it["conclusion"].upper(), it["details_url"] or ""), said))
    for page in await unless_refused(gh.pages(f"commits/{commit}/status"), []):
        for it in (it for it in page["statuses"] if it["state"] != "pending"):
            check = Check(it["context"], it["state"].upper(), it["target_url"] or "")
            endings.append(Ending(check, it["description"] or ""))
    return endings


async def evidence(gh: Gh, check: Check, endings: list[Ending]) -> str:
    """Its name and link, with the end of its log, or else of what its service reported."""
    job = _JOB.search(check.link)
    log = await unless_refused(gh.text(f"actions/jobs/{job[1]}/logs"), "") if job else ""
    said = log or "\n".join(it.said for it in endings if (it.check.name, it.check.state) == (check.name, check.state))
    heading = f"the check {check.name} ended in {check.state.lower().replace('_', ' ')} on GitHub. {check.link}".strip()
    return f"{heading}\nThe end of its output:\n{_end_of(said)}" if said.strip() else heading


def _end_of(log: str) -> str:
    """A job's log goes on after the step that failed, with those that always run and with the clean-up."""
    if (error := log.rfind("##[error]")) >= 0:
        log = log[:error] + log[error:].partition("\n")[0]
    return masked(_NOISE.sub("", log[-_READ_CHARS:]))[-_END_CHARS:].strip()
