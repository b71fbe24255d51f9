"""A checkout on a host, which stands in for one of the controller's. The same code writes, sets up and reads both."""

from __future__ import annotations

from pathlib import Path

from inspan import Source
from inspan._git import GitError, commands_to_set
from inspan.workspace.changes import SUBMODULE, changes, listed
from inspan.workspace.checkouts import commits, preparation, redirection, submodules
from inspan.workspace.checkouts.files import Checkout
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.checkouts.preparation import RunSetup, Setup
from inspan.workspace.repository import Repository


class HostedCheckout:
    def __init__(self, source: Source, private: Path) -> None:
        self._source = source
        self._checkout = Checkout(Repository(source.root, source.git_dir), source.path, private)
        self._own = OwnGit(self._checkout, source.branch, source.base, source.refs)

    async def prepare(self, run_setup: RunSetup) -> dict[str, str]:
        source, checkout, own = self._source, self._checkout, self._own
        await preparation.start_afresh(own, source.commit)
        setup = Setup(source.setup, [*map(Path, source.copy)], source.setup_timeout, source.setup_may_fail)
        await preparation.set_up(own, setup, lambda it, env: run_setup(redirection.keeping_the_hook(it), env))
        if source.files != await commits.tree_of(checkout.repository, source.commit):
            await own.git("read-tree", "--reset", "-u", source.files)
        if source.heads != dict.fromkeys(("branch", "HEAD"), source.commit):
            for command in commands_to_set(source.heads, source.branch):
                await own.git(*command)
        await redirection.write_script(checkout)
        return await redirection.variables(checkout)

    async def take(self) -> str:
        checkout = self._checkout
        if self._source.to_judge:
            return await checkout.edited()
        self._own.disarm()
        await submodules.make_all_safe(checkout)
        without = await preparation.not_to_ship(self._own)
        # Git cannot keep a nested repository, and nobody can come here for it. So its files go as plain ones.
        while (files := await checkout.take(without=without)).repositories:
            await checkout.delete(f"{name}/.git" for name in files.repositories)
        made = await changes(checkout.repository, self._source.files, files.tree)
        if moved := [change.path for change in made if SUBMODULE in (change.old_mode, change.mode)]:
            raise GitError(
                f"a host cannot add, move or remove a submodule ({listed(moved)}); do that without --temporal"
            )
        return files.tree

    async def heads(self) -> dict[str, str] | None:
        if self._source.to_judge:
            return None
        given = self._source.heads
        heads = await self._own.hand_over_heads([*given.values()], or_else=given["branch"])
        return None if heads == given else heads

    async def left_behind(self) -> list[str]:
        edited = [] if self._source.to_judge else await submodules.with_work(self._checkout)
        return [f"what was changed inside the submodule {name} stays on the host" for name in edited]
