"""A report in words, and as Markdown."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from inspan.audit.report import Finding, Repair, Report, completed

MARKDOWN_OPENING = r"# Audit of .*\n\n(Not finished|The audit failed|No findings|\d+ findings?)(, .*)?\.\n"
"""By this, an earlier report is told from a file of the user's."""

_STANDINGS = {
    "running": "Repair not finished",
    "verified": "Repaired and verified",
    "unverified": "Repaired, but unverified",
    "failed": "Repair failed",
    "stale": "Not repaired, because the code has changed since the audit",
}
_TALLIED = {
    "proven": "repaired and proven",
    "verified": "repaired",
    "unverified": "repaired but unverified",
    "failed": "not repaired",
    "stale": "stale",
}


def standing(finding: Finding) -> str:
    """`open`, `proven`, or else its repair's status."""
    if (repair := finding["repair"]) is None:
        return "open"
    is_proven = repair["status"] == "verified" and repair["regression"] and repair["regression"]["proven"]
    return "proven" if is_proven else repair["status"]


def headline(report: Report) -> str:
    if count := len(report["findings"]):
        tally = Counter(map(standing, report["findings"]))
        parts = [_counted(count, "finding"), *(f"{tally[it]} {word}" for it, word in _TALLIED.items() if tally[it])]
    else:
        parts = [
            {"running": "Not finished", "failed": "The audit failed", "succeeded": "No findings"}[report["status"]]
        ]
    if report["since"] and report["files_read"] == 0 and not (report["skipped"] or report["unread"]):
        parts.append(f"as no file has changed since {report['since']}")
    if unread := sum(len(reader["files"]) for reader in report["unread"]):
        parts.append(f"{_counted(unread, 'file')} not read")
    if report["skipped"]:
        parts.append(f"{_counted(len(report['skipped']), 'file')} skipped")
    return ", ".join(parts)


def account(repair: Repair) -> Iterator[tuple[str, str, str]]:
    """What became of a repair, as sentences. Each comes with the text that backs it, and that text's language."""
    has_no_command = repair["status"] == "unverified" and not repair["verify"]
    yield _STANDINGS[repair["status"]] + ": no --verify command was given" * has_no_command, "", ""
    verify, regression, review, commit = repair["verify"], repair["regression"], repair["review"], repair["commit"]
    if repair["reason"]:
        yield f"Reason: {repair['reason']}", "", ""
    if repair["changed_files"]:
        yield f"Diff of {', '.join(repair['changed_files'])}", repair["diff"], "diff"
    if verify:
        yield f"Verification {'passed' if verify['passed'] else 'failed'}: {verify['command']}", verify["output"], ""
    if regression and regression["proven"]:
        tests = ", ".join(regression["tests"])
        yield (
            f"Proven by a regression test: {tests} fails without the repair, and passes with it",
            regression["output"],
            "",
        )
    elif regression:
        yield f"No regression proof: {regression['reason']}", regression["output"], ""
    if review:
        yield f"Review: {review['verdict']}", "\n".join(review["findings"]), ""
    if commit:
        yield (
            (f"Committed as {commit['id']:.12}", "", "")
            if commit["id"]
            else ("Not committed", commit["reason"] or "", "")
        )
    if repair["patch"]:
        yield f"Its changes are in {repair['patch']}", "", ""
    if repair["kept"]:
        yield "Its edits are still in your folder, in", "\n".join(repair["kept"]), ""


def gaps(report: Report) -> list[str]:
    """A line for each file in the scope that the audit says nothing about."""
    unread = [f"{file}: its reader, {it['job']}, failed" for it in report["unread"] for file in it["files"]]
    return [*(f"{it['file']}: {it['reason']}" for it in report["skipped"]), *unread]


def markdown(report: Report) -> str:
    report = completed(report)
    blocks = [f"# Audit of {_escaped(', '.join(report['paths']))}", f"{_escaped(headline(report))}."]
    if report["focus"]:
        blocks.append(f"Focus: {_escaped(report['focus'])}")
    if report["since"]:
        blocks.append(f"Only files that have changed since {_escaped(report['since'])}")
    if report["error"]:
        blocks.append(_fenced(report["error"]))
    for finding in report["findings"]:
        blocks += [
            f"## {finding['number']}. {_escaped(finding['title'])}",
            f"**{finding['severity']}**, {_escaped(finding['file'])}:{finding['line']}",
            _fenced(finding["evidence"]),
        ]
        for sentence, text, language in account(finding["repair"]) if finding["repair"] else ():
            blocks += [_escaped(sentence), _fenced(text, language)] if text.strip() else [_escaped(sentence)]
    if lines := gaps(report):
        blocks += ["## Not audited", _fenced("\n".join(lines))]
    return "\n\n".join(blocks) + "\n"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~$]", r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
