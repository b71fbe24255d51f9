"""Throwaway checkouts, in which the user's commands and hooks are run on exactly one commit."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, replace
from functools import partial

from inspan import Completed, InspanError, Run, SetupFailed
from inspan._deleting import delete
from inspan._git import GitError
from inspan._threads import in_thread
from inspan.workspace.changes import changes, listed
from inspan.workspace.checkouts import carrying, commits, hooks, preparation, redirection
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.checkouts.preparation import Setup
from inspan.workspace.checkouts.site import Site
from inspan.workspace.repository import MergeRefused

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_MERGE_HOOKS = ("pre-merge-commit", "prepare-commit-msg", "commit-msg")
_PLAIN_MERGE = {"rerere.enabled": "false", "merge.verifySignatures": "false", "merge.autoStash": "false"}
"""With rerere, a conflict would be settled by an answer that nobody has reviewed for this change."""


class HookRefused(InspanError):
    """One of the user's hooks stopped a commit."""

    def __init__(self, ran: Completed) -> None:
        super().__init__(ran.output.strip() or ran.failure)
        self.ran = ran


@dataclass(frozen=True)
class Proof:
    """One run of a command on a commit."""

    ran: Completed
    rewritten: list[str]
    """Tracked files that it changed. Whatever it proved, it proved of other files than the commit's."""
    tree: str
    """The tracked files that it left."""

    @property
    def failure(self) -> str | None:
        if self.ran.ok and self.rewritten:
            return f"the command passed only on files that it had rewritten ({listed(self.rewritten)})"
        return self.ran.failure


@dataclass(frozen=True)
class Proving:
    """One checkout serves each use in turn, since making one is slow, and setting it up slower."""

    run: Run
    site: Site
    setup: Setup
    name: str

    async def check_out(self, commit: str, name: str | None = None, *, to_judge: bool = True) -> OwnGit:
        """It has the commit's files, what the set-up makes of them, and nothing else. Raises `SetupFailed`."""
        own = await self._files_of(commit, name)
        await carrying.make_ready(self.run, own, self.setup, to_judge=to_judge)
        return own

    async def prove(self, commit: str, command: str, *, timeout: float | None) -> Proof:
        checkout = (await self.check_out(commit)).checkout
        env = await carrying.variables(self.run, checkout)
        ran = await self.run.exec(
            redirection.keeping_the_hook(command), workdir=checkout.path, timeout=timeout, env=env
        )
        tree = await checkout.edited()
        ran = replace(ran, output=_COLOUR.sub("", ran.output), _script=command)
        return Proof(ran, [change.path for change in await changes(self.site.repository, commit, tree)], tree)

    async def through_hooks(self, commit: str, parents: list[str], message: str, *, timeout: float | None) -> str:
        """`commit` as the user's `git commit` would make it. Hooks may change its files and its message."""
        repository = self.site.repository
        if not (source := await hooks.find(repository, *_COMMIT_HOOKS)):
            return commit
        own = await self._for_hooks(commit, parents[-1])  # Of a merge, the hooks see what it adds to the base.
        delete(file := own.folder / "MESSAGE")
        file.write_bytes(f"{message}\n".encode(errors="replace"))
        env = await redirection.variables(own.checkout) | await commits.identity(repository)
        # A trial, which changes nothing, is no commit for post-commit to tell of.
        folder = hooks.install(own, source, _COMMIT_HOOKS[:-1] if commit in parents else _COMMIT_HOOKS)
        git = ("git", "-c", f"core.hooksPath={folder}", "-c", "i18n.commitEncoding=UTF-8")
        command = (*git, "commit", "--quiet", "--allow-empty", "--cleanup=whitespace", f"--file={file}")
        ran = await self.run.exec(command, workdir=own.checkout.path, timeout=timeout, env=env)
        if not ran.ok and await own.checkout.edited() != await commits.tree_of(repository, commit):
            # A formatter's hook fails once it has mended the files, and a person would commit again.
            ran = await self.run.exec((*command, "--all"), workdir=own.checkout.path, timeout=timeout, env=env)
        if not ran.ok:
            raise HookRefused(ran)
        return await self._signed_copy(own, parents)

    async def combine(self, commit: str, onto: str) -> str:
        """The commit that merging `commit` into the commit `onto` gives. Raises `MergeRefused`."""
        site = self.site
        if await site.repository.contains(commit, onto):
            return commit
        own = await self._files_of(onto)
        try:
            await own.git(*self._merge_of(commit), settings=_PLAIN_MERGE)
        except GitError:
            if not (files := (await own.git("diff", "-z", "--name-only", "--diff-filter=U")).split("\0")[:-1]):
                raise
            message = f"{site.branch} conflicts with {site.base} in {listed(files)}"
            raise MergeRefused("conflict", message, onto=onto, files=files) from None
        return await site.hold(await self._signed_copy(own, [onto, commit]))

    async def merge_with_markers(self, commit: str, onto: str) -> str:
        """As `combine`, but a conflict stays in the files. So the commit is never one to ship."""
        own = await self._files_of(onto)
        merge = ("merge", "--no-ff", "--no-squash", "--no-commit", commit)
        try:
            await own.git(*merge, settings=_PLAIN_MERGE | {"merge.conflictStyle": "diff3"})
        except GitError:
            if not (files := await own.git("diff", "-z", "--name-only", "--diff-filter=U")):
                raise
            await own.git("update-index", "--add", "--remove", "-z", "--stdin", stdin=files)
        made = await own.git("commit-tree", await own.git("write-tree"), "-p", onto, "-p", commit, "-m", "Merged")
        await own.hand_over(made)
        return made

    async def try_merge(
        self, commit: str, onto: str, *, reverify: str | None = None, timeout: float | None = None, ships: bool = False
    ) -> str:
        """A merge commit that `ships` is made through the user's hooks."""
        merged = await self.combine(commit, onto)
        try:
            if ships and merged != commit:
                merged = await self._merged_through_hooks(merged, commit, onto, timeout)
            failure = reverify and merged != commit and (await self.prove(merged, reverify, timeout=timeout)).failure
        except SetupFailed as error:
            failure = str(error)
        if failure:
            raise self.refusal(onto, failure)
        return merged

    def refusal(self, onto: str, failure: str) -> MergeRefused:
        message = f"{self.site.base} has moved, and with {self.site.branch} merged into it, {failure}"
        return MergeRefused("verify", message, onto=onto, output=failure)

    async def merge_hooks(self) -> hooks.Hooks | None:
        """Those that a merge commit goes through, if there are any."""
        return await hooks.find(self.site.repository, *_MERGE_HOOKS)

    async def push(self, remote: str, refspec: str, *, timeout: float | None) -> Completed:
        """With no `+` in the refspec, git only fast-forwards.

        The user's pre-push hook may run the worker's code, and the push needs their credentials. So they are apart.
        """
        repository, (commit, _, ref) = self.site.repository, refspec.partition(":")
        env = {"GIT_TERMINAL_PROMPT": "0"}
        as_user = partial(self.run.exec, workdir=repository.root, timeout=timeout, env=env, sandbox=False)
        if source := await hooks.find(repository, "pre-push"):
            url = await repository.git("remote", "get-url", "--push", remote, ok=(0, 2)) or remote
            if not (known := await as_user(("git", "ls-remote", remote, ref))).ok:
                return known
            tip = re.search(rf"^(\w+)\t{re.escape(ref)}$", known.output, re.MULTILINE)
            update = f"{commit} {commit} {ref} {tip[1] if tip else '0' * len(commit)}"
            own = await self._for_hooks(commit)
            await own.renew(commit, guarded=False)
            commands = source.placed_in(repository, own.checkout.path).commands("pre-push")
            words = shlex.join((remote, re.sub(r"(?<=//)[^/]*@", "", url)))
            variables = await redirection.variables(own.checkout) | {"GIT_LFS_SKIP_PUSH": "1"}
            script = " && ".join(f"echo {shlex.quote(update)} | {it} {words}" for it in commands)
            if not (ran := await self.run.exec(script, workdir=own.checkout.path, timeout=timeout, env=variables)).ok:
                return ran
            uses_lfs = await repository.git("lfs", "ls-files", "--name-only", commit, ok=(0, 1, 2))
            if uses_lfs and not (ran := await as_user(("git", "lfs", "push", remote, commit))).ok:
                return ran
        return await as_user(
            ("git", "push", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", remote, refspec)
        )

    async def _merged_through_hooks(self, merged: str, commit: str, onto: str, timeout: float | None) -> str:
        """The merge is made again where the hooks have what the set-up makes of its files."""
        repository = self.site.repository
        if not (source := await self.merge_hooks()):
            return merged
        own = await self._for_hooks(merged)
        await own.git("reset", "--quiet", "--hard", onto)
        env = await redirection.variables(own.checkout) | await commits.identity(repository)
        # Git would run post-merge here too, which is for the checkout that the user works in.
        folder = hooks.install(own, source, _MERGE_HOOKS)
        settings = _PLAIN_MERGE | {"core.hooksPath": str(folder), "i18n.commitEncoding": "UTF-8"}
        command = (
            "git",
            *(word for pair in settings.items() for word in ("-c", "=".join(pair))),
            *self._merge_of(commit),
        )
        ran = await self.run.exec(command, workdir=own.checkout.path, timeout=timeout, env=env)
        if not ran.ok:
            raise GitError(f"the project's hooks refused the merge commit:\n{ran.output.strip() or ran.failure}")
        return await self._signed_copy(own, [onto, commit])

    def _merge_of(self, commit: str) -> tuple[str, ...]:
        message = f"Merge {self.site.branch} into {self.site.base}"
        return "merge", "--no-ff", "--no-squash", "--commit", "--no-log", "--no-edit", "-m", message, commit

    async def _for_hooks(self, commit: str, head: str | None = None) -> OwnGit:
        """They are the user's own files, and make commits, so they run on this machine."""
        own = await self._files_of(commit, head=head)
        await preparation.prepare(self.run, own, self.setup)
        return own

    async def _files_of(self, commit: str, name: str | None = None, head: str | None = None) -> OwnGit:
        own = self.site.checkout(name or self.name)
        await in_thread(self.site.make)
        await preparation.start_afresh(own, commit, head=head)
        return own

    async def _signed_copy(self, own: OwnGit, parents: list[str]) -> str:
        """The files and the message of the commit that was just made there, as a commit of the user's."""
        made = await own.git("rev-parse", "HEAD")
        await own.hand_over(made)
        message = (await own.git("cat-file", "commit", made)).partition("\n\n")[2]
        return await commits.commit(self.site.repository, f"{made}^{{tree}}", parents, message)
