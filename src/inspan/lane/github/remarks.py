"""What people with write access have asked for on a pull request, and have not taken back."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

from inspan.lane.github.comments import Writers, author_of, quoted
from inspan.lane.github.gh import Gh
from inspan.lane.github.signals import Remark

OWN = "<!-- inspan passed "
"""A lane's own comments have this. Their author is the user, who may also review."""
_COMMENT = "id body createdAt isMinimized authorAssociation author { login }"
_FIELDS = f"""
  comments(last: 100) {{ nodes {{ {_COMMENT} }} }}
  reviews(last: 100) {{ nodes {{ {_COMMENT} state }} }}
  reviewThreads(last: 100) {{ nodes {{
    isResolved path line originalLine comments(last: 100) {{ nodes {{ {_COMMENT} state }} }} }} }}"""
_REMARK_CHARS = 10_000


async def remarks_on(gh: Gh, number: int, writers: Writers) -> tuple[Remark, ...]:
    """Oldest first."""
    pull = await gh.query_pull("Remarks", number, _FIELDS)
    # An unsent review is shown to its author, and the lane's user may be that.
    standing = [
        (comment, where)
        for comment, where in _standing(pull)
        if comment["body"].strip() and not comment["isMinimized"] and comment.get("state") != "PENDING"
    ]
    allowed = await writers.among(gh, [comment for comment, _ in standing])
    standing.sort(key=lambda it: it[0]["createdAt"])
    return tuple(_remark(comment, where) for comment, where in standing if author_of(comment) in allowed)


def _standing(pull: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """A person's approval takes back what they said before it, but for a thread that they have left open."""
    reviews = pull["reviews"]["nodes"]
    approved = {author_of(it): it["createdAt"] for it in reviews if it["state"] == "APPROVED"}
    general = [it for it in pull["comments"]["nodes"] if not it["body"].rstrip().rpartition("\n")[2].startswith(OWN)]
    for comment in (*general, *(it for it in reviews if it["state"] in ("CHANGES_REQUESTED", "COMMENTED"))):
        if comment["createdAt"] > approved.get(author_of(comment), ""):
            yield comment, "the pull request"
    for thread in pull["reviewThreads"]["nodes"]:
        line = thread["line"] or thread["originalLine"]
        for comment in () if thread["isResolved"] else thread["comments"]["nodes"]:
            yield comment, f"{thread['path']}:{line}" if line else thread["path"]


def _remark(comment: dict[str, Any], where: str) -> Remark:
    """One that is edited gets another name, and so counts as new."""
    digest = hashlib.sha256(comment["body"].encode(errors="replace")).hexdigest()[:12]
    text = f"{author_of(comment)} wrote, of {where}:\n{quoted(comment['body'][:_REMARK_CHARS])}"
    return Remark(f"{comment['id']} {digest}", text)
