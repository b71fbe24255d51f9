"""GitHub's closing keywords: "Fixes #12" in a pull request or a commit message closes issue 12 on a merge."""

from __future__ import annotations

import re

from inspan.lane.report import Report

_GAP = r"[\s:*_`\[(<]+"
_ISSUE = r"(?:(?:[\w.-]{1,100}/[\w.-]{1,100})?#|GH-|https?://\S{1,300}?/(?:issues|pull)/)(\d{1,10})"
_CLOSING = re.compile(rf"(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=(?:{_GAP})?{_ISSUE})", re.IGNORECASE)
_PART_OF = re.compile(rf"(?<![a-z0-9])part\s+of(?:{_GAP})?{_ISSUE}", re.IGNORECASE)


def defused(text: str) -> str:
    """The text with "refs" for each keyword that would close an issue."""
    return _CLOSING.sub(lambda keyword: "Refs" if keyword[0][0].isupper() else "refs", text)


def link_to_issue(report: Report) -> str:
    """The one such keyword that a lane writes."""
    return f"{'Part of' if report.part_of else 'Closes'} #{report.issue}" if report.issue else ""


def closes(text: str, issue: int | None) -> bool:
    """Whether the text would close that issue or, with None, any."""
    return any(issue in (None, int(match[1])) for match in _CLOSING.finditer(text))


def part_of(body: str) -> list[int]:
    """The N of each "Part of #N"."""
    return [int(number) for number in _PART_OF.findall(body)]
