"""What a reader claims, and the code that checks and ranks its claims."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from inspan.audit.report import SEVERITIES, Finding, Severity
from inspan.audit.scope import MAX_FILE_BYTES

MAX_FINDINGS = 1000
_NEIGHBOURS = 2


class Claim(BaseModel):
    title: str = Field(min_length=1)
    severity: Severity
    file: str
    line: int
    evidence: str


class Claims(BaseModel):
    findings: list[Claim] = Field(max_length=MAX_FINDINGS)


class Verdict(BaseModel):
    verdict: Literal["pass", "fail"]
    findings: list[str]


class Unfounded(Exception):
    """A claim whose evidence is not in its file."""


def confirm(claim: Claim, folder: Path) -> Finding:
    """The claim as a finding, on the line where its quote really is."""
    return _search(claim, folder)[0]


def _search(claim: Claim, folder: Path) -> tuple[Finding, Counter[str]]:
    """With the anchors of every place that has the quote."""
    path = _file_in(folder, claim.file)
    lines = _lines(path.read_text("utf-8-sig", errors="replace"))
    text, quote = _unindented(lines), _unindented(_lines(claim.evidence)).strip()
    if not quote or quote not in text:
        raise Unfounded(f"its evidence is not a quote from {claim.file}")
    starts, line, counted = [], 1, 0
    for match in re.finditer(re.escape(quote), text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        starts.append(line)
    span = quote.count("\n")
    start = min(starts, key=lambda start: max(start - claim.line, claim.line - start - span, 0))
    finding = as_finding(claim, file=str(path.relative_to(folder)))
    finding["line"] = claim.line if start <= claim.line <= start + span else start
    finding["end"] = [start + span, len(lines[start + span - 1]) + 1]
    anchors = Counter(anchor for first in set(starts) for anchor in _anchors(lines, first - 1, first + span))
    finding["anchors"] = {anchor: anchors[anchor] for anchor in _anchors(lines, start - 1, start + span)}
    return finding, anchors


def _anchors(lines: list[str], start: int, stop: int) -> list[str]:
    """They tell a quote from the same words elsewhere, in a comment or in another function, wherever it moves."""
    parts = (["alone", *lines[start:stop]], lines[max(start - _NEIGHBOURS, 0) : stop + _NEIGHBOURS])
    return [hashlib.sha256(_unindented(part).encode()).hexdigest()[:12] for part in parts]


def as_finding(claim: Claim, file: str) -> Finding:
    return Finding(
        number=0, title=" ".join(claim.title.split()), severity=claim.severity,
        file=file, line=claim.line, end=None, evidence=claim.evidence, anchors={}, repair=None,
    )  # fmt: skip


def why_stale(finding: Finding, folder: Path) -> str | None:
    """None if its evidence is still in its file, on whatever line."""
    try:
        _, found = _search(Claim.model_construct(**finding), folder)
    except Unfounded:
        is_there = os.path.lexists(folder / finding["file"])
        return f"its evidence is no longer in {finding['file']}" if is_there else f"{finding['file']} is gone"
    if finding["anchors"] and all(found[anchor] < count for anchor, count in finding["anchors"].items()):
        return f"the lines of its evidence have changed in {finding['file']}"
    return None


def rank(findings: Iterable[Finding]) -> list[Finding]:
    """The worst first, each once, and numbered. The order does not depend on the order given."""
    ordered = sorted(findings, key=lambda it: (SEVERITIES.index(it["severity"]), it["file"], it["line"], it["title"]))
    distinct: dict[object, Finding] = {}
    for finding in ordered:
        distinct.setdefault((finding["file"], finding["line"], finding["title"].casefold()), finding)
    for number, finding in enumerate(distinct.values(), 1):
        finding["number"] = number
        finding.setdefault("end", None)
        finding.setdefault("anchors", {})
    return list(distinct.values())


def _file_in(folder: Path, name: str) -> Path:
    try:
        path = Path(os.path.realpath(folder / name))
        if path.is_relative_to(folder) and path.is_file() and os.access(path, os.R_OK):
            if path.stat().st_size > MAX_FILE_BYTES:
                raise Unfounded(f"{name} is too large to be audited")
            return path
    except (OSError, ValueError):
        pass
    raise Unfounded(f"{name!r} is not a file in the workspace")


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text)


def _unindented(lines: Iterable[str]) -> str:
    """Models rarely keep a quote's indentation or line endings, and neither changes what it says."""
    return "\n".join(line.strip() for line in lines)
