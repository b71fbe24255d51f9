"""Running `gh`, and telling a failure that may pass from GitHub's last word."""

from __future__ import annotations

import asyncio
import json
import os
import re
import subprocess
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from inspan import InspanError
from inspan._threads import in_thread

T = TypeVar("T")

_OLDEST = (2, 50)
"""The first with `pr checks --json`."""
_SECONDS = 120
_RETRY_PAUSES = (1, 2, 4, 8)
_ESCAPES = "--allow-escape-sequences"
_COLOUR_VARIABLES = ("CLICOLOR_FORCE", "GH_FORCE_TTY")
# `pr create` runs `git status` in the user's checkout, which must not take the index's lock.
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GIT_OPTIONAL_LOCKS": "0"}
# Neither gh nor git has an exit code for these.
_ANSWERED = re.compile(
    r"GraphQL: |gh: |HTTP 4\d\d|gh auth login|checks reported on|is not mergeable"
    r"|Authentication failed|Permission denied|could not read Username|Repository not found"
)
_ASK_AGAIN = re.compile(
    r"HTTP (5\d\d|408|429)|rate limit|went wrong|timeout|timed out"
    r"|try the merge again|Head sha can't be blank|submitted too quickly",  # GitHub lags behind a push, or throttles.
    re.IGNORECASE,
)
_TOKEN_CURE = (
    "If the token is the cause, let it read Actions, checks and commit statuses, "
    "or use that of `gh auth login` or a classic one with the `repo` scope."
)


class GitHubError(InspanError):
    """GitHub cannot be reached, or would not do what it was asked."""


class Unavailable(GitHubError):
    """A failure that may pass: of the network, of GitHub's servers, or of a rate limit."""


def failure(message: str) -> GitHubError:
    return (GitHubError if _ANSWERED.search(message) and not _ASK_AGAIN.search(message) else Unavailable)(message)


async def retried(work: Callable[[], Awaitable[T]]) -> T:
    """For a read, or for a write that begins with a look: one whose answer was lost may have been done."""
    for pause in _RETRY_PAUSES:
        try:
            return await work()
        except Unavailable:
            await asyncio.sleep(pause)
    return await work()


async def unless_refused(read: Awaitable[Any], otherwise: object) -> Any:
    """For what some plans, roles and tokens do not get, and no merge hangs on. An outage is raised: it is no "none"."""
    try:
        return await read
    except Unavailable:
        raise
    except GitHubError:
        return otherwise


async def needed(read: Awaitable[T], what: str) -> T:
    """For a sign that could speak against a merge. One that is withheld must not pass for one that is absent."""
    try:
        return await read
    except Unavailable:
        raise
    except GitHubError as error:
        raise GitHubError(f"a lane must see {what}, and cannot: {error}\n{_TOKEN_CURE}") from None


async def require_recent(cwd: Path) -> None:
    found = re.search(r"version (\d+)\.(\d+)", await _run(cwd, "--version"))
    if found and (int(found[1]), int(found[2])) < _OLDEST:
        needed = ".".join(map(str, _OLDEST))
        raise GitHubError(
            f"gh is at {found[0]}, and a lane needs {needed} or later; get it from https://cli.github.com"
        )


@dataclass(frozen=True)
class Address:
    """A repository. It is all that gh is told of a remote, whose URL may hold a token."""

    host: str
    """Empty for gh's default."""
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.name}".removeprefix("/")


@dataclass(frozen=True)
class Gh:
    """gh, for one repository."""

    address: Address
    cwd: Path

    async def run(self, *args: str, stdin: str = "") -> str:
        """A `pr` or `issue` command, once."""
        return await _run(self.cwd, *args, f"--repo={self.address}", stdin=stdin)

    async def read(self, *args: str) -> Any:
        return await self._read(*args, f"--repo={self.address}")

    async def view(self, fields: str) -> dict[str, Any]:
        return dict(await self._read("repo", "view", str(self.address), f"--json={fields}"))

    async def get(self, path: str) -> Any:
        """A REST resource below the repository."""
        return await self._read("api", self._below(path), *self._host)

    async def text(self, path: str) -> str:
        """A resource that is no JSON, such as a log."""
        # A recent gh withholds coloured text unless it gets this flag, which an older one does not know.
        flags = [_ESCAPES] if _ESCAPES in await _run(self.cwd, "api", "--help") else []
        return await retried(partial(_run, self.cwd, "api", self._below(path), *flags, *self._host))

    async def pages(self, path: str) -> list[Any]:
        return list(await self._read("api", self._below(path), "--paginate", "--slurp", *self._host))

    async def pages_if_offered(self, path: str) -> list[Any]:
        """None on a plan that lacks the feature, or on a company's own server where it is off."""
        try:
            return await self.pages(path)
        except GitHubError as error:
            is_own_server = not re.fullmatch(r"github\.com|.*\.ghe\.com|", self.address.host)
            if "Upgrade to GitHub" in str(error) or (is_own_server and "HTTP 404" in str(error)):
                return []
            raise

    async def query_pull(self, name: str, number: int, fields: str) -> dict[str, Any]:
        """Fields of a pull request that `pr view` does not offer."""
        return await self._query(name, "pullRequest", number, fields)

    async def query_issue(self, name: str, number: int, fields: str) -> dict[str, Any]:
        return await self._query(name, "issue", number, fields)

    async def _query(self, name: str, kind: str, number: int, fields: str) -> dict[str, Any]:
        query = (
            f"query {name}($owner: String!, $name: String!, $number: Int!) "
            f"{{ repository(owner: $owner, name: $name) {{ {kind}(number: $number) {{ {fields} }} }} }}"
        )
        where = ("-f", f"owner={self.address.owner}", "-f", f"name={self.address.name}", "-F", f"number={number}")
        answer = await self._read("api", "graphql", "-f", f"query={query}", *where, *self._host)
        return dict(answer["data"]["repository"][kind])

    async def mutate(self, mutation: str, **variables: str) -> None:
        fields = [f"--raw-field={name}={value}" for name, value in {"query": mutation, **variables}.items()]
        await _run(self.cwd, "api", "graphql", *fields, *self._host)

    @property
    def _host(self) -> list[str]:
        return [f"--hostname={self.address.host}"] if self.address.host else []

    def _below(self, path: str) -> str:
        return f"repos/{self.address.owner}/{self.address.name}/{path}"

    async def _read(self, *args: str) -> Any:
        async def once() -> Any:
            try:
                return json.loads(await _run(self.cwd, *args))
            except ValueError:
                raise Unavailable(f"`gh {args[0]} {args[1]}` gave an answer that is not JSON") from None

        return await retried(once)


async def _run(cwd: Path, *args: str, stdin: str = "") -> str:
    env = {name: value for name, value in os.environ.items() if name not in _COLOUR_VARIABLES} | _QUIET
    command = " ".join(("gh", *args[:2]))

    def run() -> subprocess.CompletedProcess[bytes]:
        # In a session of its own, or the Ctrl-C that asks for a withdrawal from the queue could end that too.
        data = stdin.encode(errors="replace")
        return subprocess.run(
            ["gh", *args], cwd=cwd, env=env, input=data, capture_output=True, timeout=_SECONDS, start_new_session=True
        )

    try:
        done = await in_thread(run)
    except FileNotFoundError:
        raise GitHubError("gh is not installed, or not on PATH; get it from https://cli.github.com") from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"`{command}` gave no answer in {_SECONDS} seconds") from None
    if done.returncode:
        raise failure(f"`{command}` failed: {done.stderr.decode(errors='replace').strip():.2000}")
    return done.stdout.decode(errors="replace")
