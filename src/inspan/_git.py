"""Running git, on the repository that the caller names and no other."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO

from inspan._lifeline import Tied
from inspan._variables import GIT_LOCATION
from inspan.core.model.errors import InspanError

WHOLE_AND_EXACT = {
    "core.sparseCheckout": "false",
    "index.sparse": "false",
    "submodule.recurse": "false",
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "core.ignoreStat": "false",
    "core.checkStat": "default",
    "core.trustCtime": "true",
    "core.fileMode": "true",
    "core.symlinks": "true",
    "core.ignoreCase": "false",
    "core.safecrlf": "false",
}
"""These settings of the user's describe their own checkout and its disk. Here they would hide files, or changes."""
_UNASKED_EVENTS = ("reference-transaction", "post-index-change", "post-checkout")
NO_HOOKS = {"core.hooksPath": "/dev/null"} | {f"hook.{event}.enabled": "false" for event in _UNASKED_EVENTS}
"""A hook may ask questions or change files. The first setting does not reach those that git's settings define."""


class GitError(InspanError):
    """Git is missing, or a git command failed."""


def git(
    *args: str | Path,
    cwd: Path,
    env: Mapping[str, str | None] | None = None,
    stdin: bytes = b"",
    ok: Collection[int] = (0,),
) -> subprocess.CompletedProcess[bytes]:
    """Run git to its end. An exit code outside `ok` raises `GitError`; None in `env` removes a variable."""
    with start_git(*args, cwd=cwd, env=env) as process:
        stdout, stderr = process.communicate(stdin)
    if process.returncode not in ok:
        raise failure(args[0], cwd, stderr)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def start_git(
    *args: str | Path,
    cwd: Path,
    env: Mapping[str, str | None] | None = None,
    stdin: IO[bytes] | int = subprocess.PIPE,
    stdout: IO[bytes] | int = subprocess.PIPE,
    stderr: int = subprocess.PIPE,
) -> subprocess.Popen[bytes]:
    """Start git with pipes, for input or output too large to hold."""
    inherited = {name: value for name, value in os.environ.items() if name not in GIT_LOCATION}
    wanted = {**inherited, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(env or {})}
    try:
        return Tied(
            ["git", "-C", cwd, *args],
            env={name: value for name, value in wanted.items() if value is not None},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
        )
    except FileNotFoundError:
        raise GitError("git is not installed, or not on PATH; install it and try again") from None


def commands_to_set(heads: Mapping[str, str], branch: str, before: Collection[str] = ()) -> list[tuple[str, ...]]:
    """Those that give a repository a `Source`'s heads, in place of those named `before`. They are safe to repeat."""
    others = {name: commit for name, commit in heads.items() if name.startswith("refs/heads/")}
    branches = {f"refs/heads/{branch}": heads["branch"]} | others
    current = next((name for name, commit in branches.items() if commit == heads["HEAD"]), None)
    stashes = [commit for name, commit in heads.items() if name.startswith("stash")]
    return [
        *(("update-ref", "-d", name) for name in before if name.startswith("refs/heads/") and name not in branches),
        *(("update-ref", name, commit) for name, commit in branches.items()),
        ("symbolic-ref", "HEAD", current) if current else ("update-ref", "--no-deref", "HEAD", heads["HEAD"]),
        ("update-ref", "-d", "refs/stash"),
        *(("update-ref", "--create-reflog", "refs/stash", commit) for commit in reversed(stashes)),
    ]


def failure(command: str | Path, cwd: Path, stderr: bytes) -> GitError:
    return GitError(f"git {command} failed in {cwd}: {stderr.decode(errors='replace').strip()}")
