"""Tasks from GitHub's issues. An issue is only text: it has no options of its own."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from inspan import BadCall
from inspan.backlog.tasks import Task
from inspan.lane.github import GitHubError
from inspan.lane.github.comments import Writers, author_of
from inspan.lane.github.gh import Gh, Unavailable, unless_refused
from inspan.lane.planning.plan import tidy
from inspan.lane.wording.closing import closes

_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_ISSUE = r"(?:https://[\w.-]{1,200}/)?(?:([\w.-]{1,100}/[\w.-]{1,100})(?:#|/(?:issues|pull)/)|#)([0-9]{1,9})\b"
_GAP = r"(?>(?:[\s:,&*_+-]|\[[ x]\]|and\b){0,40})"
_DEPENDS = re.compile(rf"\b(?:depends\s+on|blocked\s+by)((?:{_GAP}{_ISSUE})+)", re.IGNORECASE)

_EDITS = """userContentEdits(first: 100) { nodes { editedAt editor { login } } }
  labelled: timelineItems(last: 100, itemTypes: [LABELED_EVENT]) {
    nodes { ... on LabeledEvent { createdAt actor { login } label { name } } } }
  renamed: timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) {
    nodes { ... on RenamedTitleEvent { createdAt actor { login } } } }"""
_PULL = "url state body viewerDidAuthor authorAssociation author { login }"
_CLOSERS = f"""closedByPullRequestsReferences(first: 100) {{ nodes {{ {_PULL} }} }}
  timelineItems(last: 100, itemTypes: [CROSS_REFERENCED_EVENT]) {{
    nodes {{ ... on CrossReferencedEvent {{ isCrossRepository source {{ ... on PullRequest {{ {_PULL} }} }} }} }} }}"""


def name_of(number: int) -> str:
    return f"issue-{number}"


def mentioned(body: str, repository: str) -> Iterator[int]:
    """The N of "Depends on #N", and of each further one in that list. Those of other repositories are left out."""
    for phrase in _DEPENDS.finditer(_UNSEEN.sub(" ", body)):
        for where, number in re.findall(_ISSUE, phrase[1]):
            if where.lower() in ("", repository.lower()):
                yield int(number)


def _labels(label: str) -> set[str]:
    return {it.strip() for it in label.casefold().split(",")}


class Issues:
    """As they are at one call. Each is fetched once."""

    def __init__(self, gh: Gh) -> None:
        self._gh = gh
        self._repository = f"{gh.address.owner}/{gh.address.name}"
        self._fetched: dict[int, dict[str, Any]] = {}
        self._writers = Writers()

    async def labelled(self, label: str) -> list[int]:
        pages = await self._gh.pages(f"issues?state=open&per_page=100&labels={quote(label, safe='')}")
        found = {it["number"]: it for page in pages for it in page if "pull_request" not in it}
        self._fetched |= found
        return sorted(found)

    async def task(self, number: int, label: str | None) -> Task:
        if not (issue := await self._issue(number)):
            raise BadCall(f"{self._repository} has no issue #{number}")
        if "pull_request" in issue:
            raise BadCall(f"#{number} is a pull request; take it over with `inspan lane adopt --pr {number}`")
        text = tidy(f"{issue['title']}\n\n{issue['body'] or ''}")
        return Task(name=name_of(number), text=text, issue=number, label=label)

    async def why_dropped(self, number: int, label: str | None) -> str | None:
        if not (issue := await self._issue(number)):
            return "its issue is gone"
        if issue["state"] != "open":
            return "its issue was closed"
        if label and not _labels(label) <= {it["name"].casefold() for it in issue["labels"]}:
            return f"its issue has lost the label {label}"
        return None

    async def why_unvouched(self, number: int, label: str) -> str | None:
        """What an author without write access has done, who alone of such people can edit it."""
        issue = await self._issue(number)
        by = {"author": issue["user"], "authorAssociation": issue["author_association"]}
        if await self._writers.among(self._gh, [by]):
            return None
        found = await self._gh.query_issue("Edits", number, _EDITS)
        edits = [(it["createdAt"], it["actor"]) for it in found["renamed"]["nodes"]]
        edits += [(it["editedAt"], it["editor"]) for it in found["userContentEdits"]["nodes"]]
        labellings = [it for it in found["labelled"]["nodes"] if it["label"]["name"].casefold() in _labels(label)]

        def may_be_author(who: dict[str, str] | None) -> bool:
            """An account that was deleted is given as none. Only REST marks a bot's name."""
            return not who or who["login"] == author_of(by).removesuffix("[bot]")

        vouched = [it["createdAt"] for it in labellings if not may_be_author(it["actor"])]
        if labellings and not vouched:
            return "gave it the label, as an issue template can"
        if any(at >= max(vouched, default="") and may_be_author(who) for at, who in edits):
            return "has edited it since it was labelled"
        return None

    async def open_pulls(self, number: int) -> list[str]:
        """The addresses of those that would close it. A stranger's must not hold a task up."""
        found = await self._gh.query_issue("Closers", number, _CLOSERS)
        # GitHub reads closing keywords only in a pull request into the default branch. Any other is a mere mention.
        mentions = [it["source"] for it in found["timelineItems"]["nodes"] if it and not it["isCrossRepository"]]
        closers = [it for it in mentions if closes(it.get("body", ""), number)]
        closers += (found["closedByPullRequestsReferences"] or {}).get("nodes", ())
        pulls = [*{it["url"]: it for it in closers if it and it["state"] == "OPEN"}.values()]
        writers = await self._writers.among(self._gh, pulls)
        return [it["url"] for it in pulls if it["viewerDidAuthor"] or author_of(it) in writers]

    async def with_order(self, task: Task, members: Collection[str]) -> Task:
        """`members` are the names of the backlog's tasks. Any other issue holds this one up until it is closed."""
        assert task.issue
        numbers, outside = [*mentioned(task.text, self._repository)], [*task.outside]
        for it in await self._blockers(task.issue):
            if (where := it["repository_url"].partition("/repos/")[2]).lower() == self._repository.lower():
                numbers.append(it["number"])
                self._fetched.setdefault(it["number"], it)
            elif it["state"] == "open":
                outside.append(f"{where}#{it['number']}")
        for number in sorted({*numbers}):
            if name_of(number) not in members:
                if not (other := await self._issue(number)):
                    raise BadCall(f"issue #{task.issue} depends on #{number}, and there is no such issue; correct it")
                outside += [f"#{number}"] * (other["state"] == "open")
        return replace(
            task, after=[name for name in map(name_of, sorted({*numbers})) if name in members], outside=outside
        )

    async def _blockers(self, number: int) -> Sequence[dict[str, Any]]:
        summary = self._fetched[number].get("issue_dependencies_summary") or {}
        if summary.get("total_blocked_by") == 0:
            return []
        read = self._gh.pages(f"issues/{number}/dependencies/blocked_by?per_page=100")
        pages = await (read if summary else unless_refused(read, []))  # An older server has no such relations.
        return [it for page in pages for it in page]

    async def _issue(self, number: int) -> dict[str, Any]:
        """Empty if there is none, or it was deleted or moved to another repository."""
        if number not in self._fetched:
            try:
                issue = await self._gh.get(f"issues/{number}")
            except GitHubError as error:
                if isinstance(error, Unavailable) or not re.search(r"HTTP (404|410)", str(error)):
                    raise
                issue = {}
            self._fetched[number] = issue if issue.get("number") == number else {}
        return self._fetched[number]
