"""A clone's GitHub repository: its branches through git, and its issues and pull requests through `gh`."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from inspan.lane.github import remotes
from inspan.lane.github.comments import Writers
from inspan.lane.github.gh import Gh, GitHubError, Unavailable, failure, needed, require_recent, retried, unless_refused
from inspan.lane.github.remarks import remarks_on
from inspan.lane.github.remotes import Remotes
from inspan.lane.github.signals import Check, Pull, Queue, Signals, WorkflowRun
from inspan.workspace import GitError, Repository

T = TypeVar("T")

_PULL_FIELDS = (
    "id,number,url,state,title,body,isDraft,isCrossRepository,headRepositoryOwner,headRefName,headRefOid,baseRefName,"
    "autoMergeRequest,mergeCommit"
)
_METHODS = {"merge": "mergeCommitAllowed", "squash": "squashMergeAllowed", "rebase": "rebaseMergeAllowed"}
_SET_BASE = """mutation SetBase($id: ID!, $base: String!) {
  updatePullRequest(input: {pullRequestId: $id, baseRefName: $base}) { clientMutationId } }"""
_USUAL_OF = 5


@dataclass(frozen=True)
class Rules:
    """What the repository, its rulesets and its branch protection ask of a merge into one branch."""

    methods: tuple[str, ...]
    required: frozenset[str]
    may_merge: bool


class GitHub:
    def __init__(self, repository: Repository, chosen: Remotes | None = None) -> None:
        """Without `chosen`, the remotes are chosen on first use."""
        self.repository = repository
        self._remotes = chosen
        self._gh: Gh | None = None
        self._writers = Writers()

    async def remotes(self) -> Remotes:
        self._remotes = self._remotes or await remotes.choose(self.repository)
        return self._remotes

    async def gh(self) -> Gh:
        """Raises `GitHubError` if gh is missing or too old, or if no remote leads to GitHub."""
        if self._gh is None:
            address = await remotes.address_of(self.repository, (await self.remotes()).base)
            await require_recent(self.repository.root)
            self._gh = Gh(address, self.repository.root)
        return self._gh

    # Branches

    async def tip(self, branch: str) -> str | None:
        """The commit of a branch where the lane pushes, which is fetched."""
        return await self._tip((await self.remotes()).push, branch)

    async def base_tip(self, branch: str) -> str | None:
        """The same where pull requests go: for a fork, upstream."""
        return await self._tip((await self.remotes()).base, branch)

    async def fetched(self, commit: str, remote: str | None = None) -> str:
        remote = remote or (await self.remotes()).base
        if not await self.repository.git("cat-file", "-t", commit, ok=(0, 128)):
            await _over_network(lambda: self.repository.fetch(remote, commit))
        return commit

    async def _tip(self, remote: str, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        for line in (await _over_network(lambda: self.repository.git("ls-remote", remote, ref))).split("\n"):
            commit, _, name = line.partition("\t")
            if name == ref:
                return await self.fetched(commit, remote)
        return None

    async def default_branch(self) -> str:
        gh = await self.gh()
        if name := ((await gh.view("defaultBranchRef"))["defaultBranchRef"] or {}).get("name"):
            return str(name)
        raise GitHubError(f"{gh.address} has no branch yet; push one")

    # Reading issues and pull requests

    async def issue(self, number: int) -> dict[str, Any]:
        return dict(await (await self.gh()).read("issue", "view", str(number), "--json=title,body,state,url,comments"))

    async def pull(self, number: int) -> Pull:
        fields = f"--json={_PULL_FIELDS},mergeStateStatus,reviewDecision,reviews"
        return await self._pull(await (await self.gh()).read("pr", "view", str(number), fields))

    async def pulls_from(self, branch: str) -> list[Pull]:
        """Open ones first, then the newest, without their reviews. `--head` matches every fork's branch too."""
        flags = (f"--head={branch}", "--state=all", "--limit=300", f"--json={_PULL_FIELDS}")
        pulls = [await self._pull(it) for it in await (await self.gh()).read("pr", "list", *flags)]
        return sorted((it for it in pulls if not it.from_fork), key=lambda it: (it.state != "OPEN", -it.number))

    async def _pull(self, it: dict[str, Any]) -> Pull:
        owner = _login(it["headRepositoryOwner"]).lower() if it["isCrossRepository"] else None
        fork = (await self.remotes()).fork
        return Pull(
            id=it["id"],
            number=it["number"],
            url=it["url"],
            state=it["state"],
            title=it["title"],
            body=it["body"],
            draft=it["isDraft"],
            from_fork=owner != (fork and fork.lower()),
            branch=it["headRefName"],
            head=it["headRefOid"],
            base=it["baseRefName"],
            merge_state=it.get("mergeStateStatus", "UNKNOWN"),
            review_decision=it.get("reviewDecision", ""),
            auto_merge=bool(it["autoMergeRequest"]),
            merged=it["mergeCommit"] and it["mergeCommit"]["oid"],
            reviews=tuple((_login(review["author"]), review["state"]) for review in it.get("reviews") or ()),
        )

    # Reading what bears on a merge

    async def signals(self, number: int, commit: str) -> Signals:
        """The pull request is read last, so that one which has just left the queue shows as merged."""
        checks = await needed(self._checks(number), "the pull request's checks")
        runs = await needed(self._runs(commit), "the runs of Actions")
        queue = await needed(self._queue(number), "the merge queue")
        remarks = await remarks_on(await self.gh(), number, self._writers)
        return Signals(await self.pull(number), checks, runs, queue, remarks)

    async def _checks(self, number: int) -> frozenset[Check]:
        try:
            found = await (await self.gh()).read("pr", "checks", str(number), "--json=name,state,link")
        except GitHubError as error:
            if "checks reported on" in str(error):  # To gh, having none is an error, told apart by its text alone.
                return frozenset()
            raise
        return frozenset(Check(**it) for it in found)

    async def _runs(self, commit: str) -> frozenset[WorkflowRun]:
        pages = await (await self.gh()).pages_if_offered(f"actions/runs?head_sha={commit}")
        return frozenset(
            WorkflowRun(
                id=it["id"],
                name=it.get("name") or it["path"],
                path=it["path"].partition("@")[0],
                event=it["event"],
                state=(it["conclusion"] or it["status"] or "pending").upper(),
                attempt=it.get("run_attempt", 1),
                link=it["html_url"],
            )
            for page in pages
            for it in page["workflow_runs"]
        )

    async def _queue(self, number: int) -> Queue:
        fields = "isMergeQueueEnabled mergeQueueEntry { position }"
        found = await (await self.gh()).query_pull("Queue", number, fields)
        return Queue(found["isMergeQueueEnabled"], (found["mergeQueueEntry"] or {}).get("position"))

    async def rules(self, pull: Pull) -> Rules:
        gh, branch = await self.gh(), quote(pull.base, safe="")
        about = await gh.view(",".join((*_METHODS.values(), "viewerPermission")))
        methods = [method for method, field in _METHODS.items() if about[field]]
        # Branch protection shows itself to administrators in one place, and to those whom it binds in another.
        # With neither, the merge state still says that it is not met.
        protection = await unless_refused(gh.get(f"branches/{branch}/protection"), {})
        fields = "baseRef { refUpdateRule { requiresLinearHistory requiredStatusCheckContexts } }"
        ref = (await unless_refused(gh.query_pull("Protection", pull.number, fields), {})).get("baseRef") or {}
        binding = ref.get("refUpdateRule") or {}
        linear = binding.get("requiresLinearHistory") or protection.get("required_linear_history", {}).get("enabled")
        required = {*(binding.get("requiredStatusCheckContexts") or ())}
        required |= {*(protection.get("required_status_checks") or {}).get("contexts", ())}
        pages = await needed(gh.pages_if_offered(f"rules/branches/{branch}"), f"the rulesets of {pull.base}")
        for rule in (it for page in pages for it in page):
            terms = rule.get("parameters") or {}
            linear = linear or rule["type"] == "required_linear_history"
            required |= {check["context"] for check in terms.get("required_status_checks", ())}
            methods = [it for it in methods if it in (terms.get("allowed_merge_methods") or _METHODS)]
        allowed = tuple(it for it in methods if not (linear and it == "merge"))
        return Rules(allowed, frozenset(required), may_merge=about["viewerPermission"] not in ("READ", "TRIAGE"))

    async def enabled(self, workflows: list[str]) -> list[str]:
        """Those paths, less any workflow that is known to be switched off."""
        gh = await self.gh()
        if not (await unless_refused(gh.get("actions/permissions"), {})).get("enabled", True):
            return []
        pages = await unless_refused(gh.pages("actions/workflows"), [])
        off = {it["path"] for page in pages for it in page["workflows"] if it["state"].startswith("disabled")}
        return [path for path in workflows if path not in off]

    async def usual_checks(self, base: str) -> frozenset[str]:
        """Those, not of Actions, that each of the last pull requests had when it was merged."""
        flags = (f"--base={base}", "--state=merged", f"--limit={_USUAL_OF}", "--json=statusCheckRollup")
        had = [
            {it.get("name") or it["context"] for it in pull["statusCheckRollup"] or () if not it.get("workflowName")}
            for pull in await needed((await self.gh()).read("pr", "list", *flags), "the checks of earlier merges")
        ]
        return frozenset(set.intersection(*had) if had else ())

    # Acting

    async def open_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        """Opens one, unless the branch has an open one."""
        fork = (await self.remotes()).fork
        flags = (f"--head={f'{fork}:{branch}' if fork else branch}", f"--base={base}", f"--title={title}")

        async def number() -> int:
            if opened := [it for it in await self.pulls_from(branch) if (it.state, it.base) == ("OPEN", base)]:
                return opened[0].number
            printed = await (await self.gh()).run("pr", "create", *flags, "--body-file=-", stdin=body)
            if found := re.search(r"/pull/(\d+)", printed):
                return int(found[1])
            raise Unavailable("`gh pr create` did not name the pull request")

        return await self.pull(await retried(number))

    async def comment_once(self, number: int, marker: str, text: str) -> None:
        gh = await self.gh()

        async def comment() -> None:
            comments = (await gh.read("pr", "view", str(number), "--json=comments"))["comments"]
            if not any(marker in comment["body"] for comment in comments):
                await gh.run("pr", "comment", str(number), "--body-file=-", stdin=f"{text}\n\n{marker}")

        await retried(comment)

    async def set_base(self, pull: Pull, base: str) -> None:
        """`gh pr edit` also reads projects and teams, which a token for one repository may not."""
        await retried(partial((await self.gh()).mutate, _SET_BASE, id=pull.id, base=base))

    async def merge_group(self, pull: Pull) -> str | None:
        """The commit on which the merge queue last ran Actions for it."""
        found = await unless_refused((await self.gh()).get("actions/runs?event=merge_group&per_page=100"), {})
        branch = f"gh-readonly-queue/{pull.base}/pr-{pull.number}-"
        return next(
            (it["head_sha"] for it in found.get("workflow_runs", ()) if it["head_branch"].startswith(branch)), None
        )

    async def disable_auto_merge(self, number: int) -> None:
        async def disable() -> None:
            if (await self.pull(number)).auto_merge:
                await (await self.gh()).run("pr", "merge", str(number), "--disable-auto")

        await retried(disable)

    async def merge(self, pull: Pull, method: str, subject: str, body: str) -> None:
        """Once, since the signals must be read again before another try."""
        flags = (f"--{method}", f"--match-head-commit={pull.head}", f"--subject={subject}", "--body-file=-")
        await (await self.gh()).run("pr", "merge", str(pull.number), *flags, stdin=body)


async def _over_network(read: Callable[[], Awaitable[T]]) -> T:
    async def once() -> T:
        try:
            return await read()
        except GitError as error:
            raise failure(str(error)) from None

    return await retried(once)


def _login(account: dict[str, str] | None) -> str:
    """A deleted account has none."""
    return (account or {}).get("login") or "ghost"
