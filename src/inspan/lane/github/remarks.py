"""What people with write access have asked for on a pull request, and have not taken back."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from inspan.lane.github.comments import Writers, author_of, quoted
from inspan.lane.github.gh import Gh
from inspan.lane.github.signals import Remark

OWN = "<!-- inspan passed "
"""A lane's own comments have this. Their author is the user, who may also review."""
_COMMENT = "id body createdAt isMinimized authorAssociation author { login }"
_LISTS = {
    "comments": _COMMENT,
    "reviews": f"{_COMMENT} state",
    "reviewThreads": f"isResolved path line originalLine comments(last: 100) {{ nodes {{ {_COMMENT} state }} }}",
}
_COURTESY = re.compile(
    r"""
    \b(?: (?:many\ )?thanks(?:\ a\ lot|\ again)? | thank\ you(?:\ (?:very|so)\ much)? | thx | cheers | lgtm
    | looks\ (?:good|great)(?:\ to\ me)? | (?:nice|great|good)\ (?:work|job) | nice | great | perfect | awesome )\b
    | \+1\b | :(?:\+1|thumbsup|tada|rocket|heart|pray|clap): | [👍🎉🚀❤🙏👏][\ufe0f\U0001f3fb-\U0001f3ff]?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FILLER = re.compile(r"@[\w-]+|[\s.,!]")
_REMARK_CHARS = 10_000


async def remarks_on(gh: Gh, number: int, writers: Writers) -> tuple[Remark, ...]:
    """Oldest first."""
    pull = await _all_of(gh, number)
    # An unsent review is shown to its author, and the lane's user may be that.
    standing = [
        (comment, where)
        for comment, where in _standing(pull)
        if _may_ask(comment["body"]) and not comment["isMinimized"] and comment.get("state") != "PENDING"
    ]
    allowed = await writers.among(gh, [comment for comment, _ in standing])
    standing.sort(key=lambda it: it[0]["createdAt"])
    return tuple(_remark(comment, where) for comment, where in standing if author_of(comment) in allowed)


async def _all_of(gh: Gh, number: int) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {name: [] for name in _LISTS}
    unread = dict.fromkeys(_LISTS, "null")
    while unread:
        fields = (
            f"{name}(first: 100, after: {cursor}) {{ nodes {{ {_LISTS[name]} }} pageInfo {{ hasNextPage endCursor }} }}"
            for name, cursor in unread.items()
        )
        pages = await gh.query_pull("Remarks", number, " ".join(fields))
        for name in list(unread):
            found[name] += pages[name]["nodes"]
            if pages[name]["pageInfo"]["hasNextPage"]:
                unread[name] = json.dumps(pages[name]["pageInfo"]["endCursor"])
            else:
                del unread[name]
    return found


def _may_ask(body: str) -> bool:
    """False for thanks and praise alone. A single other word may be a request."""
    return bool(_FILLER.sub("", _COURTESY.sub("", body)))


def _standing(pull: dict[str, list[Any]]) -> Iterator[tuple[dict[str, Any], str]]:
    """A person's approval takes back what they said before it, but for a thread that they have left open."""
    reviews = pull["reviews"]
    approved = {author_of(it): it["createdAt"] for it in reviews if it["state"] == "APPROVED"}
    general = [it for it in pull["comments"] if not it["body"].rstrip().rpartition("\n")[2].startswith(OWN)]
    for comment in (*general, *(it for it in reviews if it["state"] in ("CHANGES_REQUESTED", "COMMENTED"))):
        if comment["createdAt"] > approved.get(author_of(comment), ""):
            yield comment, "the pull request"
    for thread in pull["reviewThreads"]:
        line = thread["line"] or thread["originalLine"]
        for comment in () if thread["isResolved"] else thread["comments"]["nodes"]:
            yield comment, f"{thread['path']}:{line}" if line else thread["path"]


def _remark(comment: dict[str, Any], where: str) -> Remark:
    """One that is edited gets another name, and so counts as new."""
    digest = hashlib.sha256(comment["body"].encode(errors="replace")).hexdigest()[:12]
    text = f"{author_of(comment)} wrote, of {where}:\n{quoted(comment['body'][:_REMARK_CHARS])}"
    return Remark(f"{comment['id']} {digest}", text)
