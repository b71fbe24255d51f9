"""Asking a stored audit for repairs. Each request joins the run's arguments, so its one report tells of them all."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from inspan import BadCall, Budget, Job, parse_worker, runs
from inspan._git import git
from inspan.audit import prompts
from inspan.audit.descriptor import DESCRIPTOR
from inspan.audit.report import Finding, Report, completed, is_read, is_repaired
from inspan.runs.settings import with_options

_NUMBERS = re.compile(r"#?(\d{1,7})(?:-(\d{1,7}))?", re.ASCII)


@dataclass(frozen=True)
class Terms:
    """What a repair must pass, and whether it is then committed."""

    verify: str | None = None
    reviewer: str | None = None
    commit: bool = False

    def check(self, folder: Path, budget: Budget) -> None:
        """These refusals would otherwise come once a repair is paid for."""
        if self.verify is not None and not self.verify.strip():
            raise BadCall("--verify is empty; give a command such as 'pytest -q'")
        review = Job("review", "", access="read")
        if self.reviewer is not None and (refusal := parse_worker(self.reviewer).refusal(review, budget)):
            raise BadCall(f"{self.reviewer} cannot be the reviewer: {refusal}")
        if self.commit and git("rev-parse", "--verify", "--quiet", "HEAD", cwd=folder, ok=(0, 1, 128)).returncode:
            raise BadCall(f"--commit needs a git repository with a commit, and {folder} is in none; drop it")


@dataclass(frozen=True)
class Request:
    findings: dict[int, str]
    """Numbers, each with its finding's `mark`: once the code is read again, a number may mean another finding."""
    terms: Terms


def mark(finding: Finding) -> str:
    return hashlib.sha256(ascii(prompts.described(finding)).encode()).hexdigest()[:12]


def report_of(run: runs.StoredRun) -> Report:
    """That of an audit whose findings can be repaired."""
    if run.settings.flow != DESCRIPTOR.address:
        raise BadCall(f"run {run.ref} is not an audit; `inspan status` lists the runs")
    if not (stored := run.value()) or not is_read(report := completed(stored)):
        go_on = f"inspan resume {run.ref}{' --redo-failed' * bool(stored and stored['status'] == 'failed')}"
        raise BadCall(f"audit {run.ref} has not read all its files, so its numbers may change; first: {go_on}")
    return report


def numbers_in(words: Sequence[str], report: Report) -> list[int]:
    """From `1,3`, `1 3`, `2-4` or `all`, which is all that are not repaired."""
    numbers: list[int] = []
    for word in ",".join(words).replace(",", " ").split():
        if word.lower() == "all":
            numbers += [finding["number"] for finding in report["findings"] if not is_repaired(finding)]
        elif (match := _NUMBERS.fullmatch(word)) and (first := int(match[1])) <= (last := int(match[2] or first)):
            numbers += range(first, last + 1)
        else:
            raise BadCall(f"{word!r:.80} is not a finding's number; give them as 1,3 or 2-4, or say all")
    return numbers


def last_terms(run: runs.StoredRun) -> Terms:
    """The verify command and the reviewer that it last had."""
    args = run.settings.args
    last = args["requests"][-1]["terms"] if args.get("requests") else args
    return Terms(last.get("verify"), last.get("reviewer"))


@contextmanager
def requesting(
    run: runs.StoredRun, numbers: Collection[int], terms: Terms, options: runs.Options
) -> Iterator[runs.Options]:
    """Record a request, and give the options with which to resume the run. A `BadCall` takes the request back."""
    report, settings = report_of(run), run.settings
    chosen = _chosen(report, numbers, run.ref)
    terms.check(Path(report["workspace"]), with_options(settings, options).budget)
    earlier = settings.args.get("requests", [])
    request = {"findings": {str(finding["number"]): mark(finding) for finding in chosen}, "terms": vars(terms)}
    run.amend(requests=[*earlier, request])
    failed = [finding["number"] for finding in chosen if finding["repair"] and finding["repair"]["status"] == "failed"]
    try:
        yield replace(options, redo=[f"repair/{number}" for number in failed])
    except BadCall:
        run.amend(requests=earlier)
        raise


def _chosen(report: Report, numbers: Collection[int], ref: str) -> list[Finding]:
    findings = {finding["number"]: finding for finding in report["findings"]}
    if not findings or all(map(is_repaired, findings.values())):
        raise BadCall(f"audit {ref} has no finding to repair")
    if not numbers:
        raise BadCall("choose at least one finding")
    for number in numbers:
        if number not in findings:
            raise BadCall(f"audit {ref} has no finding {number}; its last is {len(findings)}")
        if is_repaired(findings[number]):
            raise BadCall(f"finding {number} is repaired already; leave it out")
    return [findings[number] for number in dict.fromkeys(numbers)]
