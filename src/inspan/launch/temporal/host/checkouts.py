"""The checkout that a launch names. How one is written, set up and read is the workspace's to know."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeAlias

from inspan.core.calls.shell import Completed
from inspan.core.model.policy import Policy
from inspan.core.model.source import Source, Submodule
from inspan.core.store.files import content_digest, walk
from inspan.launch.temporal import packs
from inspan.launch.temporal.host.cache import Cache
from inspan.launch.temporal.host.rooms import clear
from inspan.launch.temporal.request import Carried, History

RunSetup: TypeAlias = Callable[[str, Mapping[str, str]], Awaitable[Completed]]


class Checkout(Protocol):
    async def prepare(self, run_setup: RunSetup) -> Mapping[str, str]:
        """Give it the source's files. Returns the variables for a command there. Raises `SetupFailed`."""

    async def take(self) -> str:
        """The tree of its files. Raises `GitError`."""

    async def heads(self) -> dict[str, str] | None:
        """None if they are still the source's."""

    async def left_behind(self) -> list[str]:
        """A warning for each change that neither of those holds."""


MakeCheckout: TypeAlias = Callable[[Source, Path], Checkout]
"""From a source with this host's paths, and a folder for its records."""


@dataclass(frozen=True)
class Berth:
    source: Source
    """With this host's paths."""
    checkout: Checkout

    def widen(self, policy: Policy | None) -> Policy | None:
        """The checkout borrows the cache's objects, and a project's berths share their tools' caches."""
        source = self.source
        borrowed = [source.git_dir / "objects", *(it.git_dir for it in source.submodules)]
        return policy and replace(policy, project=source.git_dir.parent).widened(read=borrowed)

    async def send_back(self, target: Path) -> tuple[str, dict[str, str] | None]:
        """The checkout's tree and heads. What the controller lacks of them is packed into `target`."""
        source, tree, heads = self.source, await self.checkout.take(), await self.checkout.heads()
        with target.open("wb") as pack:
            wanted, known = (tree, *(heads or {}).values()), (source.files, source.commit, *source.heads.values())
            await asyncio.to_thread(packs.Objects(source.git_dir).pack, pack, wanted, known)
        return tree, heads


@dataclass(frozen=True)
class Checkouts:
    cache: Cache
    make: MakeCheckout

    @asynccontextmanager
    async def berth(self, carried: Carried, copies: Path) -> AsyncIterator[Berth]:
        """No other launch has it meanwhile. After an error, none has it again."""
        theirs = carried.source
        held = self.cache.berth(carried.project, await asyncio.to_thread(_kind, carried, copies))
        folder = await asyncio.to_thread(held.__enter__)
        try:
            root, git_dir = folder / "source", self.cache.objects_of(carried.project).git_dir
            if not root.exists():
                copies.rename(root)
                (root / ".git").write_text(f"gitdir: {git_dir}\n")
                # If a worker deletes its own, git stops here.
                (folder / ".git").write_text("This folder is in no repository.\n")
            path = folder / "tree" / theirs.path.name
            submodules = [_stand_in(root, git_dir, it, carried.histories[it.name]) for it in theirs.submodules]
            ours = replace(theirs, path=path, root=root, git_dir=git_dir, submodules=submodules)
            yield Berth(ours, self.make(ours, folder / "private"))
        except BaseException as error:
            held.__exit__(type(error), error, error.__traceback__)
            raise
        await asyncio.to_thread(held.__exit__, None, None, None)


def _stand_in(root: Path, cache: Path, submodule: Submodule, history: History) -> Submodule:
    """For the user's clone of a submodule, from which a checkout's is made."""
    git_dir = root / submodule.name / ".git"
    texts = {"HEAD": f"{submodule.commit}\n", "objects/info/alternates": f"{cache}/objects\n", **history.git_files}
    if len(submodule.commit) > 40:
        texts["config"] = "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
    clear(git_dir)
    (git_dir / "refs").mkdir(parents=True)
    for name, text in texts.items():
        (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / name).write_bytes(os.fsencode(text))
    return replace(submodule, git_dir=git_dir)


def _kind(carried: Carried, copies: Path) -> str:
    """Launches of one kind can take turns in a checkout. A set-up may leave any secret that it was let have."""
    source, policy = carried.source, carried.setup_policy
    secrets = policy and [policy["env"], policy["read"]]
    files = sorted((name, content_digest(Path(it))) for name, it in walk(copies) if it.is_file(follow_symlinks=False))
    terms = [source.path.name, source.setup, source.to_judge, source.copy, files, [it.name for it in source.submodules]]
    return hashlib.sha256(json.dumps([terms, secrets]).encode()).hexdigest()[:12]
