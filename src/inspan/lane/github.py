"""The remote `origin`: its branches through git, and its issues and pull requests through `gh`."""

from __future__ import annotations

import asyncio
import json
import os
import subprocess
from dataclasses import dataclass
from typing import Any

from inspan import InspanError
from inspan.workspace import Repository

REMOTE = "origin"
_GH_SECONDS = 120
_PULL_FIELDS = (
    "number,url,state,title,body,isDraft,isCrossRepository,headRefName,headRefOid,baseRefName,"
    "mergeStateStatus,reviewDecision,mergeCommit"
)
_METHODS = {"mergeCommitAllowed": "--merge", "squashMergeAllowed": "--squash", "rebaseMergeAllowed": "--rebase"}


class GitHubError(InspanError):
    """`gh` is missing, or could not do what it was asked."""


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: str
    """OPEN, CLOSED or MERGED."""
    title: str
    body: str
    draft: bool
    from_fork: bool
    branch: str
    head: str
    base: str
    merge_state: str
    review_decision: str
    merged: str | None

    @classmethod
    def read(cls, it: dict[str, Any]) -> Pull:
        return cls(
            number=it["number"],
            url=it["url"],
            state=it["state"],
            title=it["title"],
            body=it["body"],
            draft=it["isDraft"],
            from_fork=it["isCrossRepository"],
            branch=it["headRefName"],
            head=it["headRefOid"],
            base=it["baseRefName"],
            merge_state=it["mergeStateStatus"],
            review_decision=it["reviewDecision"],
            merged=it["mergeCommit"] and it["mergeCommit"]["oid"],
        )


@dataclass(frozen=True)
class GitHub:
    repository: Repository

    async def tip(self, branch: str) -> str | None:
        """The commit of the remote's branch, which is fetched."""
        await self.address()  # Git's own error for a missing remote speaks of access rights.
        ref = f"refs/heads/{branch}"
        for line in (await self.repository.git("ls-remote", REMOTE, ref)).split("\n"):
            commit, _, name = line.partition("\t")
            if name == ref:
                return await self.fetched(commit)
        return None

    async def fetched(self, commit: str) -> str:
        if not await self.repository.git("cat-file", "-t", commit, ok=(0, 128)):
            await self.repository.fetch(REMOTE, commit)
        return commit

    async def default_branch(self) -> str:
        return str((await self._view_repository("defaultBranchRef"))["defaultBranchRef"]["name"])

    async def issue(self, number: int) -> dict[str, str]:
        return dict(json.loads(await self._gh("issue", "view", str(number), "--json=title,body,state,url")))

    async def pull(self, number: int) -> Pull:
        return Pull.read(json.loads(await self._gh("pr", "view", str(number), f"--json={_PULL_FIELDS}")))

    async def pulls_from(self, branch: str) -> list[Pull]:
        """Open ones first, then the newest. `--head` also matches a fork's branch of that name."""
        found = json.loads(await self._gh("pr", "list", f"--head={branch}", "--state=all", f"--json={_PULL_FIELDS}"))
        pulls = [pull for pull in map(Pull.read, found) if not pull.from_fork]
        return sorted(pulls, key=lambda pull: (pull.state != "OPEN", -pull.number))

    async def open_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        flags = (f"--head={branch}", f"--base={base}", f"--title={title}", "--body-file=-")
        url = await self._gh("pr", "create", *flags, stdin=body)
        return await self.pull(int(url.strip().rpartition("/")[2]))

    async def comment_once(self, number: int, marker: str, text: str) -> None:
        comments = json.loads(await self._gh("pr", "view", str(number), "--json=comments"))["comments"]
        if not any(marker in comment["body"] for comment in comments):
            await self._gh("pr", "comment", str(number), "--body-file=-", stdin=f"{text}\n\n{marker}")

    async def required_checks(self, number: int) -> list[dict[str, str]]:
        """The `name`, `link` and `bucket` (pass, fail, pending, skipping or cancel) of each that has reported."""
        try:
            return list(
                json.loads(await self._gh("pr", "checks", str(number), "--required", "--json=name,link,bucket"))
            )
        except GitHubError as error:
            if "checks reported on" in str(error):  # To gh, having none is an error, told apart by its text alone.
                return []
            raise

    async def merge(self, pull: Pull, commit: str, subject: str) -> None:
        """The message is given, because GitHub's own would be made of text that may close an issue."""
        allowed = await self._view_repository(",".join(_METHODS))
        method = next((flag for field, flag in _METHODS.items() if allowed[field]), "--merge")
        flags = (method, f"--match-head-commit={commit}", f"--subject={subject}", "--body=")
        await self._gh("pr", "merge", str(pull.number), *flags)

    async def _view_repository(self, fields: str) -> dict[str, Any]:
        # `repo view` does not read GH_REPO.
        return dict(json.loads(await self._gh("repo", "view", f"--json={fields}", await self.address())))

    async def address(self) -> str:
        """Left to itself, gh prefers a remote named `upstream` to the one that git pushes to."""
        address = os.environ.get("GH_REPO") or await self.repository.git("config", f"remote.{REMOTE}.url", ok=(0, 1))
        if not address:
            raise GitHubError(f"{self.repository.root} has no remote named {REMOTE}; add one with `git remote add`")
        return address

    async def _gh(self, *args: str, stdin: str = "") -> str:
        # Either variable would put colour codes into the JSON.
        env = {name: value for name, value in os.environ.items() if name not in ("CLICOLOR_FORCE", "GH_FORCE_TTY")}
        env |= {"GH_REPO": await self.address(), "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
        command = f"gh {args[0]} {args[1]}"
        try:
            done = await asyncio.to_thread(
                subprocess.run,
                ["gh", *args],
                cwd=self.repository.root,
                env=env,
                input=stdin.encode(errors="replace"),
                capture_output=True,
                timeout=_GH_SECONDS,
            )
        except FileNotFoundError:
            raise GitHubError("gh is not installed, or not on PATH; get it from https://cli.github.com") from None
        except subprocess.TimeoutExpired:
            raise GitHubError(f"`{command}` gave no answer in {_GH_SECONDS} seconds") from None
        if done.returncode:
            raise GitHubError(f"`{command}` failed: {done.stderr.decode(errors='replace').strip()}")
        return str(done.stdout.decode(errors="replace"))
