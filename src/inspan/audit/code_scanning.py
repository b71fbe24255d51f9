"""A report as SARIF 2.1.0, in the shape that GitHub's code scanning reads."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from inspan.audit.formats import gaps
from inspan.audit.report import Finding, Report, completed, is_repaired

SARIF_OPENING = r'(?s)\{\s*"\$schema":.*?"name":\s*"inspan audit"'
"""By this, an earlier report is told from a file of the user's."""

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_DESCRIPTION_CHARS = 1024  # GitHub's limit.


def sarif(report: Report) -> dict[str, Any]:
    """SARIF 2.1.0. Each open finding is a result with a rule of its own; repaired ones are in the run's properties."""
    report = completed(report)
    workspace = Path(report["workspace"])
    root = next((it for it in (workspace, *workspace.parents) if os.path.lexists(it / ".git")), workspace)
    folder = workspace.relative_to(root)
    ids = _ids(report["findings"], folder)
    # GitHub reads neither `suppressions` nor `baselineState`: it closes an alert only when its result is absent.
    still_open = [finding for finding in report["findings"] if not is_repaired(finding)]
    rules = [_rule(finding, ids[finding["number"]]) for finding in still_open]
    notices = [{"level": "error", "message": _message(report["error"])}] if report["error"] else []
    notices += [{"level": "warning", "message": _message(f"Not audited: {line}")} for line in gaps(report)]
    run = {
        "tool": {"driver": {"name": "inspan audit", "version": version("inspan"), "rules": rules}},
        "invocations": [
            {"executionSuccessful": report["status"] == "succeeded", "toolExecutionNotifications": notices}
        ],
        "originalUriBaseIds": {"WORKSPACE": {"uri": root.as_uri().removesuffix("/") + "/"}},
        "properties": {"repaired": list(filter(is_repaired, report["findings"]))},
    }
    # In SARIF an empty list says that the code is clean, which an audit that did not finish cannot say.
    if report["findings"] or report["status"] == "succeeded":
        run["results"] = [_result(finding, ids[finding["number"]], folder) for finding in still_open]
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _ids(findings: list[Finding], folder: Path) -> dict[int, str]:
    """By number. A finding is known by its file and its quote, since the next reader will word and rate it anew."""
    ids, seen = {}, Counter[str]()
    for finding in sorted(findings, key=lambda it: (it["line"], it["title"])):
        digest = _digest(str(folder / finding["file"]), finding["evidence"])[:16]
        seen[digest] += 1
        ids[finding["number"]] = f"{digest}:{seen[digest]}"
    return ids


def _rule(finding: Finding, id: str) -> dict[str, Any]:
    """GitHub heads an alert with its rule's short description."""
    title = finding["title"][:_DESCRIPTION_CHARS]
    return {
        "id": _rule_id(id),
        "shortDescription": {"text": title},
        "fullDescription": {"text": title},
        "help": {"text": f"A model rated this {finding['severity']}. Code checked only that its quote is in the file."},
        "defaultConfiguration": {"level": _LEVELS[finding["severity"]]},
        "properties": {"tags": [finding["severity"]]},
    }


def _result(finding: Finding, id: str, folder: Path) -> dict[str, Any]:
    end = dict(zip(("endLine", "endColumn"), finding["end"] or (), strict=False))
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(folder / finding["file"])), "uriBaseId": "WORKSPACE"},
        "region": {"startLine": finding["line"], "startColumn": 1, **end, "snippet": {"text": finding["evidence"]}},
    }
    return {
        "ruleId": _rule_id(id),
        "level": _LEVELS[finding["severity"]],
        "message": _message(finding["title"]),
        "locations": [{"physicalLocation": location}],
        # GitHub looks only at the first.
        "partialFingerprints": {
            "primaryLocationLineHash": id,
            "evidence/v1": _digest(finding["file"], finding["evidence"]),
        },
        "properties": {"number": finding["number"], "severity": finding["severity"], "repair": finding["repair"]},
    }


def _rule_id(id: str) -> str:
    return f"finding-{id.replace(':', '-')}"


def _digest(file: str, evidence: str) -> str:
    return hashlib.sha256(ascii([file, evidence.split()]).encode()).hexdigest()


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` in a message as a link."""
    return {"text": re.sub(r"\[([^\[\]]*)\]\(", r"\\[\1\\](", text)}
