"""The title of a change, and the message of its commit."""

from __future__ import annotations

import re
import textwrap

from inspan._secrets import masked, start_of
from inspan.lane.report import Cause, Report
from inspan.lane.wording.closing import defused, link_to_issue

TRAILER = "Inspan-Run"
OWN_MESSAGE = "commit-message.txt"
"""In its output folder, a builder may write the message, for a project whose hooks want another kind."""
_SUBJECTS: dict[Cause, str] = {
    "review": "Address the findings of a review",
    "conflict": "Merge {base} and resolve the conflicts",
    "verify": "Merge {base} and adapt to it",
    "stack": "Take in the changed work below",
    "checks": "Mend the failing checks",
    "comments": "Address the review comments",
    "message": "Make the requested changes",
}
_WIDTH = 72
_BODY_CHARS = 600
_READ_CHARS = 20_000
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_COMMENT = re.compile(r"(`[^`\n]*`)|<!--.*?(?:-->|\Z)", re.DOTALL)
_FENCE = re.compile(r"^ *(```|~~~).*?(^ *\1.*?$|\Z)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^#{1,6}[^\S\n]+")
_NOT_PROSE = re.compile(r"#{1,6}\s|\||[-=*_\s]+$|\*\*[^*]+\*\*:?$|[\w-]+-(by|run):", re.IGNORECASE)
"""A heading, a table, a rule, or a trailer that would speak for someone."""
_ITEM = re.compile(r"\n(?=[-*+] |\d+\. )")
_SKIPS_CI = re.compile(r"\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\]", re.IGNORECASE)
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f]")


def title(task: str) -> str:
    """The first line that a reader of the Markdown sees. If that is long, its first sentence or its first words."""
    lines = (" ".join(_HEADING.sub("", line.strip()).split()) for line in _visible(task).split("\n"))
    line = next((line for line in lines if any(map(str.isalnum, line))), "Untitled change")
    if len(line) <= _WIDTH:
        return line
    if sentence := re.match(rf"(.{{19,{_WIDTH - 3}}}?\w\w\w)[.!?] +[A-Z]", line):
        return sentence[1]
    words = line[: _WIDTH - 2].rpartition(" ")[0]
    # Some scripts have no spaces. A number that is cut short would name another issue.
    cut = words.rstrip(" ,;:") if len(words) > _WIDTH // 4 else line[: _WIDTH - 3].rstrip("0123456789")
    return f"{cut}..."


def commit_message(report: Report, run: str, *, handoff: str, follows: Cause | None, own: str | None = None) -> str:
    """`follows` says why a change that has a commit gets another. `own` is a builder's message, for a hook."""
    subject = _SUBJECTS[follows].format(base=report.base) if follows else report.title
    text = (
        masked(_CONTROL.sub("", start_of(own.strip(), _READ_CHARS)))
        if own
        else f"{subject}\n\n{_body(handoff)}".strip()
    )
    # Only code decides which issue closes, and nothing turns the project's checks off.
    parts = (_SKIPS_CI.sub(r"(\1)", defused(text)), link_to_issue(report), f"{TRAILER}: {' '.join(run.split())}")
    return "\n\n".join(filter(None, parts))


def _body(handoff: str) -> str:
    """Its first paragraph of prose, or the first sentences of that."""
    lines = (line.strip() for line in _FENCE.sub("", _visible(handoff)).split("\n"))
    prose = "\n".join("" if _NOT_PROSE.match(line) else line for line in lines).strip()
    first, *rest = re.split(r"\n\n+", prose)
    text = f"{first}\n{rest[0]}" if rest and first.endswith(":") else first
    if len(text) > _BODY_CHARS:
        whole = re.match(r".*(?:[.!?](?=\s)|。|(?=\n))", text[:_BODY_CHARS], re.DOTALL)
        text = whole[0] if whole else f"{text[:_BODY_CHARS].rstrip('0123456789')}..."
    return "\n".join(
        textwrap.fill(item, _WIDTH, break_long_words=False, break_on_hyphens=False) for item in _ITEM.split(text)
    )


def _visible(markdown: str) -> str:
    text = _CONTROL.sub("", start_of(markdown, _READ_CHARS).replace("\r\n", "\n"))
    return masked(_COMMENT.sub(lambda match: match[1] or "", _FRONT_MATTER.sub("", text)))
