"""The checkout that a launch names. How one is written, set up and read is the workspace's to know."""

from __future__ import annotations

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeAlias

from inspan.core.calls.shell import Completed
from inspan.core.model.policy import Policy
from inspan.core.model.source import Source
from inspan.core.store.files import content_digest, walk
from inspan.launch.temporal import packs
from inspan.launch.temporal.host.cache import Cache
from inspan.launch.temporal.request import Carried

RunSetup: TypeAlias = Callable[[str, Mapping[str, str]], Awaitable[Completed]]


class Checkout(Protocol):
    async def prepare(self, run_setup: RunSetup) -> Mapping[str, str]:
        """Give it the source's files. Returns the variables for a command there. Raises `SetupFailed`."""

    async def take(self) -> str:
        """The tree of its files."""


MakeCheckout: TypeAlias = Callable[[Source, Path], Checkout]
"""From a source with this host's paths, and a folder for its records."""


@dataclass(frozen=True)
class Berth:
    source: Source
    """With this host's paths."""
    checkout: Checkout

    def widen(self, policy: Policy | None) -> Policy | None:
        """The checkout borrows the cache's objects, and a project's berths share their tools' caches."""
        git_dir = self.source.git_dir
        return policy and replace(policy, project=git_dir.parent).widened(read=[git_dir / "objects"])

    def pack_changes(self, tree: str, target: Path) -> None:
        with target.open("wb") as pack:
            packs.Objects(self.source.git_dir).pack(pack, [tree], [self.source.files])


@dataclass(frozen=True)
class Checkouts:
    cache: Cache
    make: MakeCheckout

    @asynccontextmanager
    async def berth(self, carried: Carried, copies: Path) -> AsyncIterator[Berth]:
        """No other launch has it meanwhile. After an error, none has it again."""
        theirs = carried.source
        held = self.cache.berth(carried.project, await asyncio.to_thread(_kind, theirs, copies))
        folder = await asyncio.to_thread(held.__enter__)
        try:
            root, git_dir = folder / "source", self.cache.objects_of(carried.project).git_dir
            if not root.exists():
                copies.rename(root)
                (root / ".git").write_text(f"gitdir: {git_dir}\n")
                # If a worker deletes its own, git stops here.
                (folder / ".git").write_text("This folder is in no repository.\n")
            ours = replace(theirs, path=folder / "tree" / theirs.path.name, root=root, git_dir=git_dir)
            yield Berth(ours, self.make(ours, folder / "private"))
        except BaseException as error:
            held.__exit__(type(error), error, error.__traceback__)
            raise
        await asyncio.to_thread(held.__exit__, None, None, None)


def _kind(source: Source, copies: Path) -> str:
    """Launches of one kind can take turns in a checkout."""
    files = sorted((name, content_digest(Path(it))) for name, it in walk(copies) if it.is_file(follow_symlinks=False))
    terms = [source.path.name, source.setup, source.to_judge, source.copy, files]
    return hashlib.sha256(json.dumps(terms).encode()).hexdigest()[:12]
