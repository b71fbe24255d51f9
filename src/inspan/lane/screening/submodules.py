"""Submodules that a fresh clone could not check out."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from inspan.lane.screening.subject import Fault, Subject
from inspan.workspace import GitError, Repository
from inspan.workspace.changes import SUBMODULE

_NESTED = "a git repository of its own, so a clone would not get its files; delete its .git, or all of it"
_UNPUSHED = (
    "a submodule at a commit that cannot be fetched from its address in .gitmodules; "
    "put it at a commit that has been pushed there"
)


async def unreachable(subject: Subject) -> list[Fault]:
    moved = {change.path: change.id for change in subject.changes if change.mode == SUBMODULE}
    if not moved:
        return []
    repository = subject.repository
    addresses, had = await _addresses(repository, subject.commit), await _addresses(repository, subject.since)
    faults = []
    for path, commit in moved.items():
        if path not in addresses:
            faults.append(Fault(path, _NESTED))
        elif not (had.get(path) == addresses[path] and await _was_fetched(repository, path, commit)):
            faults += [] if await _can_fetch(repository, addresses[path], commit) else [Fault(path, _UNPUSHED)]
    return faults


async def _addresses(repository: Repository, commit: str) -> dict[str, str]:
    """By path."""
    listing = await repository.git("config", "-z", f"--blob={commit}:.gitmodules", "--list", ok=(0, 128))
    values = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    urls = {path: values.get(f"{key.removesuffix('path')}url") for key, path in values.items() if key.endswith(".path")}
    return {path: url for path, url in urls.items() if url}


async def _was_fetched(repository: Repository, path: str, commit: str) -> bool:
    """The user's own clone of it may know, with no network."""
    folder, search = repository.root / path, ("for-each-ref", "--count=1", f"--contains={commit}", "refs/remotes")
    return (folder / ".git").exists() and bool(await repository.git(*search, cwd=folder, ok=(0, 128, 129)))


async def _can_fetch(repository: Repository, url: str, commit: str) -> bool:
    if url.startswith(("./", "../")):
        origin = await repository.git("config", "remote.origin.url", ok=(0, 1))
        url = _relative_to(origin or str(repository.root), url)
    with tempfile.TemporaryDirectory() as folder:
        await repository.git("init", "--bare", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}", folder)
        try:
            fetch = ("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, commit)
            await repository.git(*fetch, cwd=Path(folder), env={"GIT_DIR": folder})
        except GitError:
            return False
    return True


def _relative_to(origin: str, url: str) -> str:
    """As git reads it, for `host:owner/name` too."""
    base = f"{origin.rstrip('/')}/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        base = re.sub(r"[^/:]*/$", "", base) if step == ".." else base
    return base + url
