"""Rejected rounds that a later commit stands on. What was taken out of one is still in the history."""

from __future__ import annotations

import re

from inspan.lane.report import Report, Revision

_ADDITION = re.compile(rb"^\+.*|(?<=\.\.)\w+(?=.*\nBinary files )", re.MULTILINE)
"""In a diff: a new line, or the id of a new binary file."""
_OF_A_SECRET = re.compile(r"passw|secret|credential|\btokens?\b|(api|private|access)[ _-]?key", re.IGNORECASE)


def leaving_traces(report: Report) -> list[str]:
    """The commits that a review failed, and that add something which the head does not."""
    *earlier, head = report.revisions
    found = []
    for at, it in enumerate(earlier):
        findings = [finding for review in it.reviews if review.verdict == "fail" for finding in review.findings]
        by_hand = any(later.origin == "moved" for later in report.revisions[at:])
        # Otherwise only release 0.1.0 built on a rejected round, and its lanes stop for nothing less than a secret.
        matters = findings if by_hand else any(map(_OF_A_SECRET.search, findings))
        if it.origin == "built" and matters and _additions(it) - _additions(head):
            found.append(it.commit)
    return found


def _additions(revision: Revision) -> set[bytes]:
    return set(_ADDITION.findall(revision.diff_file.read_bytes()))
