"""A report as Markdown and as SARIF."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from inspan.audit.report import Finding, Repair, Report

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_STANDINGS = {
    "running": "Repair not finished: its edits so far are still in the folder",
    "verified": "Repaired and verified",
    "unverified": "Repaired, but unverified: no --verify command was given",
    "failed": "Repair failed and was undone",
}

MARKDOWN_OPENING = r"# Audit of .*\n\n(Not finished|The audit failed|No findings|\d+ findings?(, .*)?)\.\n"
SARIF_OPENING = r'(?s)\{\s*"\$schema":.*?"name":\s*"inspan audit"'
"""By these, an earlier report is told from a file of the user's."""


def headline(report: Report) -> str:
    count = len(report["findings"])
    if not count:
        return {"running": "Not finished", "failed": "The audit failed", "succeeded": "No findings"}[report["status"]]
    repairs = [finding["repair"]["status"] for finding in report["findings"] if finding["repair"]]
    words = {"verified": "repaired", "unverified": "repaired but unverified", "failed": "not repaired"}
    tallies = [f"{repairs.count(status)} {word}" for status, word in words.items() if status in repairs]
    return ", ".join([f"{count} finding{'s' * (count > 1)}", *tallies])


def account(repair: Repair) -> Iterator[tuple[str, str, str]]:
    """What became of a repair, as sentences. Each comes with the text that backs it, and that text's language."""
    yield _STANDINGS[repair["status"]], "", ""
    verify, review = repair["verify"], repair["review"]
    if repair["reason"]:
        yield f"Reason: {repair['reason']}", "", ""
    if repair["changed_files"]:
        yield f"Diff of {', '.join(repair['changed_files'])}", repair["diff"], "diff"
    if verify:
        yield f"Verification {'passed' if verify['passed'] else 'failed'}: {verify['command']}", verify["output"], ""
    if review:
        yield f"Review: {review['verdict']}", "\n".join(review["findings"]), ""
    if repair["patch"]:
        yield f"The discarded changes are in {repair['patch']}", "", ""
    if repair["kept"]:
        yield "Left alone, because they changed since or cannot be restored", "\n".join(repair["kept"]), ""


def markdown(report: Report) -> str:
    blocks = [f"# Audit of {_escaped(', '.join(report['paths']))}", f"{headline(report)}."]
    if report["focus"]:
        blocks.append(f"Focus: {_escaped(report['focus'])}")
    if report["error"]:
        blocks.append(_fenced(report["error"]))
    for number, finding in enumerate(report["findings"], 1):
        blocks += [
            f"## {number}. {_escaped(finding['title'])}",
            f"**{finding['severity']}**, {_escaped(finding['file'])}:{finding['line']}",
            _fenced(finding["evidence"]),
        ]
        for sentence, text, language in account(finding["repair"]) if finding["repair"] else ():
            blocks += [_escaped(sentence), _fenced(text, language)] if text.strip() else [_escaped(sentence)]
    return "\n\n".join(blocks) + "\n"


def sarif(report: Report) -> dict[str, Any]:
    """SARIF 2.1.0, with one rule for each severity. A result's repair is in its `properties`."""
    rules = [
        {"id": severity, "shortDescription": {"text": f"A defect of {severity} severity"}}
        | {"defaultConfiguration": {"level": level}}
        for severity, level in _LEVELS.items()
    ]
    errors = [{"level": "error", "message": _message(report["error"])}] if report["error"] else []
    run = {
        "tool": {"driver": {"name": "inspan audit", "version": version("inspan"), "rules": rules}},
        "invocations": [{"executionSuccessful": report["status"] == "succeeded", "toolExecutionNotifications": errors}],
        "originalUriBaseIds": {"WORKSPACE": {"uri": Path(report["workspace"]).as_uri().removesuffix("/") + "/"}},
    }
    # In SARIF an empty list says that the code is clean, which an audit that did not finish cannot say.
    if report["findings"] or report["status"] == "succeeded":
        run["results"] = [_result(finding) for finding in report["findings"]]
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, Any]:
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(finding["file"])), "uriBaseId": "WORKSPACE"},
        "region": {"startLine": finding["line"], "snippet": {"text": finding["evidence"]}},
    }
    fingerprint = hashlib.sha256(ascii([finding["file"], finding["evidence"].split()]).encode()).hexdigest()
    return {
        "ruleId": finding["severity"],
        "level": _LEVELS[finding["severity"]],
        "message": _message(finding["title"]),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"evidence/v1": fingerprint},
        "properties": {"severity": finding["severity"], "repair": finding["repair"]},
    }


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` in a message as a link."""
    return {"text": re.sub(r"\[([^\[\]]*)\]\(", r"\\[\1\\](", text)}


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~$]", r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
