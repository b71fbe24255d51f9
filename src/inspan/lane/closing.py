"""GitHub's closing keywords: "Fixes #12" in a pull request or a commit message closes issue 12 on a merge."""

from __future__ import annotations

import re

from inspan.workspace import Repository

_GAP = r"[\s:*_`\[(<]+"
_ISSUE = r"(?:(?:[\w.-]{1,100}/[\w.-]{1,100})?#|GH-|https?://\S{1,300}?/(?:issues|pull)/)(\d{1,10})"
_CLOSING = re.compile(rf"(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=(?:{_GAP})?{_ISSUE})", re.IGNORECASE)
_PART_OF = re.compile(rf"(?<![a-z0-9])part\s+of(?:{_GAP})?{_ISSUE}", re.IGNORECASE)
_SIGNATURE = re.compile(r"^gpgsig.*(?:\n .*)*\n?", re.MULTILINE)
_PARENT = re.compile(r"(?<=^parent )\w+", re.MULTILINE)


def defused(text: str) -> str:
    """The text with "refs" for each keyword that would close an issue."""
    return _CLOSING.sub(lambda keyword: "Refs" if keyword[0][0].isupper() else "refs", text)


def closes(text: str, issue: int | None) -> bool:
    """Whether the text would close that issue or, with None, any."""
    return any(issue in (None, int(match[1])) for match in _CLOSING.finditer(text))


def part_of(body: str) -> list[int]:
    """The N of each "Part of #N"."""
    return [int(number) for number in _PART_OF.findall(body)]


async def defuse_commits(repository: Repository, head: str, *, since: list[str]) -> str:
    """`head`, with the messages of the commits after `since` defused. Files, authors and dates stay the same."""
    commits = await repository.git("rev-list", "--reverse", "--topo-order", head, "--not", *since, "--")
    rewritten: dict[str, str] = {}
    for commit in commits.split():
        header, _, message = (await repository.git("cat-file", "commit", commit)).partition("\n\n")
        new_header = _PARENT.sub(lambda parent: rewritten.get(parent[0], parent[0]), header)
        if new_header != header or closes(message, None):
            unsigned = _SIGNATURE.sub("", new_header).rstrip("\n")
            content = f"{unsigned}\n\n{defused(message)}\n"
            rewritten[commit] = await repository.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=content)
    return rewritten.get(head, head)
