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


def commands_to_set(heads: Mapping[str, str], branch: str) -> list[tuple[str, ...]]:
    """Those that give a repository a `Source`'s heads. They are safe to repeat."""
    ref, stash = f"refs/heads/{branch}", heads.get("stash")
    is_on_branch = heads["HEAD"] == heads["branch"]
    return [
        ("update-ref", ref, heads["branch"]),
        ("symbolic-ref", "HEAD", ref) if is_on_branch else ("update-ref", "--no-deref", "HEAD", heads["HEAD"]),
        ("update-ref", "--create-reflog", "refs/stash", stash) if stash else ("update-ref", "-d", "refs/stash"),
    ]


def failure(command: str | Path, cwd: Path, stderr: bytes) -> GitError:
    return GitError(f"git {command} failed in {cwd}: {stderr.decode(errors='replace').strip()}")
