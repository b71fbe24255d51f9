"""What a reader claims, and the code that checks and ranks its claims."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, Field

from inspan.audit.report import Finding, Severity
from inspan.audit.scope import MAX_FILE_BYTES

MAX_FINDINGS = 1000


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
    path = _file_in(folder, claim.file)
    text, quote = _unindented(path.read_text("utf-8-sig", errors="replace")), _unindented(claim.evidence).strip()
    if not quote or quote not in text:
        raise Unfounded(f"its evidence is not a quote from {claim.file}")
    starts, line, counted = [], 1, 0
    for match in re.finditer(re.escape(quote), text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        starts.append(line)
    span = quote.count("\n")
    if not any(start <= claim.line <= start + span for start in starts):
        claim = claim.model_copy(update={"line": min(starts, key=lambda start: abs(start - claim.line))})
    return as_finding(claim, file=str(path.relative_to(folder)))


def as_finding(claim: Claim, file: str) -> Finding:
    title = " ".join(claim.title.split())
    return Finding(
        title=title, severity=claim.severity, file=file, line=claim.line, evidence=claim.evidence, repair=None
    )


def rank(findings: Iterable[Finding]) -> list[Finding]:
    """The worst first, and each once. The order does not depend on the order given."""
    severities = get_args(Severity)
    ordered = sorted(findings, key=lambda it: (severities.index(it["severity"]), it["file"], it["line"], it["title"]))
    distinct: dict[object, Finding] = {}
    for finding in ordered:
        distinct.setdefault((finding["file"], finding["line"], finding["title"].casefold()), finding)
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


def _unindented(text: str) -> str:
    """Models rarely keep a quote's indentation or line endings, and neither changes what it says."""
    return "\n".join(line.strip() for line in re.split(r"\r\n?|\n", text))
