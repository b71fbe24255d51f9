"""Moving a branch that its owner may have checked out, and may be using at this very moment.

`git merge --ff-only` moves whichever branch is current by then, and leaves half its files if it fails. Here the slow
work is done aside, with no lock. Then git locks the branch by its name, with HEAD; the files are swapped in if nothing
has changed meanwhile; and the branch moves last.
"""

from __future__ import annotations

import asyncio
import fcntl
import os
import re
import shlex
import subprocess
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, cast

from inspan._git import GitError, git, start_git
from inspan._threads import in_thread
from inspan.workspace import records
from inspan.workspace.aftermath import if_killed
from inspan.workspace.changes import ABSENT, SUBMODULE, changes, listed
from inspan.workspace.repository import MergeRefused, Repository, environment
from inspan.workspace.swap import Busy, InTheWay, Swap, stamp

_PLAN = "inspan/fast-forward.json"
_PAUSES = (0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
"""Seconds before each try, while another git is at work."""
_NO_SPACE = re.compile("No space left|Out of diskspace|quota exceeded|unable to write file|couldn't write")
_REBASES = ("rebase-merge/head-name", "rebase-merge/update-refs", "rebase-apply/head-name")
_WATCH_AGAIN = ("--no-skip-worktree", "--no-assume-unchanged")
_UNFINISHED = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert", "rebase-apply": "am"}


async def fast_forward(
    repository: Repository, branch: str, old: str, new: str, *, wanted: Callable[[], bool] = lambda: True
) -> bool:
    """Move `branch` from `old` to `new`, with the files of its checkout if it has one.

    False if it is not at `old`, or if the move is no longer `wanted` when all is ready for it.
    Raises `MergeRefused` if a person's work is in the way, and `GitError` for a fault. Nothing has changed then.
    """
    try:
        async with _only_mover(repository):
            await _recover(repository)
            return await _Move(repository, branch, old, new, wanted).make()
    except (GitError, OSError) as error:
        advice = "\nThe disk seems to be full; free some space." if _NO_SPACE.search(str(error)) else ""
        raise GitError(f"{branch} was not moved, and no file was changed: {error}{advice}") from None


async def recover(repository: Repository) -> None:
    """Take back the half of a move that was cut short, and remove its locks."""
    async with _only_mover(repository):
        await _recover(repository)


async def checkout_with(repository: Repository, branch: str) -> Path | None:
    """The folder that has the branch's files. Git also lists checkouts that have been deleted."""
    # Asked first, because git lists a checkout whose git folder is elsewhere under that folder's path.
    if await repository.git("branch", "--show-current") == branch:
        return repository.root
    checkout = await repository.checkout_of(branch)
    return checkout if checkout and (checkout / ".git").exists() else None


class _Unwanted(Exception):
    pass


@dataclass(frozen=True)
class _Move:
    repository: Repository
    branch: str
    old: str
    new: str
    wanted: Callable[[], bool]

    async def make(self) -> bool:
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            checkout = await checkout_with(self.repository, self.branch)
            try:
                await (self._with_files(checkout) if checkout else self._alone())
                return True
            except _Unwanted:
                return False
            except (Busy, MergeRefused, GitError, OSError) as error:
                # What looks like an obstacle may be a commit, or a switch of branch, at the last moment.
                if await self.repository.tip(self.branch) != self.old:
                    return False
                if not isinstance(error, Busy) and await checkout_with(self.repository, self.branch) == checkout:
                    raise
                cause = str(error)
        remedy = "let the other git finish or, if none is running, delete its lock file"
        raise MergeRefused("dirty", f"{self.branch} is in use: {cause}; {remedy}")

    async def _alone(self) -> None:
        await in_thread(self._transact, self.old, None)
        # No lock keeps a person from switching to the branch. One who just did has its old files.
        if checkout := await checkout_with(self.repository, self.branch):
            with suppress(Busy, MergeRefused):
                await self._with_files(checkout, tip=self.new)

    async def _with_files(self, checkout: Path, tip: str | None = None) -> None:
        repository = self.repository
        swap = Swap(checkout, Path(await repository.git("rev-parse", "--absolute-git-dir", cwd=checkout)))
        with if_killed(_recover_clone, repository.root):
            try:
                await self._prepare(swap)
                await in_thread(self._save_plan, swap)
                await in_thread(self._transact, tip or self.old, swap)
            except InTheWay as obstacles:
                raise self._obstacle(swap, "has files in the way", obstacles.args, "commit or move them") from None
            finally:
                await _recover(repository)
                await in_thread(swap.discard)
        await repository.git("update-index", "-q", "--refresh", cwd=checkout, ok=(0, 1, 128))

    async def _prepare(self, swap: Swap) -> None:
        """Write the new files and the new index aside, if the checkout is clean."""

        async def aside(*args: str, **env: str) -> list[str]:
            env["GIT_INDEX_FILE"] = str(swap.new_index)
            return (await self.repository.git(*args, cwd=swap.checkout, env=env)).split("\0")[:-1]

        if marker := await self.repository.first_marker(swap.git_dir, _UNFINISHED):
            raise self._refusal(swap, f"is in the middle of `git {_UNFINISHED[marker]}`", (), "finish or abort that")
        changed = await changes(self.repository, self.old, self.new)
        leaving = {
            it.path: None if it.old_mode in (ABSENT, SUBMODULE) else stamp(swap.checkout / it.path) for it in changed
        }
        await in_thread(swap.begin)

        # A submodule is left as it is, so its state is never in the way.
        status = await aside("status", "--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules=all")
        staged = await aside("diff-index", "--cached", "-z", "--name-only", "--ignore-submodules=none", self.old, "--")
        if dirty := {*staged, *(entry[3:] for entry in status if entry[1] != " ")}:
            raise self._refusal(swap, "has uncommitted changes", dirty, "commit or stash them")
        unwatched = [entry[2:] for entry in await aside("ls-files", "-z", "-v") if entry[0] != "H"]
        if hidden := [path for path in unwatched if leaving.get(path)]:
            commands = (shlex.join(("git", "update-index", flag, *hidden)) for flag in _WATCH_AGAIN)
            raise self._obstacle(swap, "may hide changes", hidden, f"run `{' && '.join(commands)}` there")

        # Git takes a missing file for a clean one. So in an empty folder it writes just those that change, by the
        # checkout's own sparse patterns and the new commit's attributes.
        places = {"GIT_DIR": swap.git_dir, "GIT_WORK_TREE": swap.new_files, "INSPAN_CHECKOUT": swap.checkout}
        await aside(
            *("read-tree", "-m", "-u", "--no-recurse-submodules", self.old, self.new),
            **environment(await self._filters_run_at_home(swap.checkout)),
            **{name: str(path) for name, path in places.items()},
        )
        await in_thread(swap.plan, leaving)

    async def _filters_run_at_home(self, checkout: Path) -> dict[str, str]:
        """A filter may name a script or a key by its path in the checkout."""
        listing = ("config", "-z", "--get-regexp", r"^filter\..*\.(smudge|process)$")
        entries = (await self.repository.git(*listing, cwd=checkout, ok=(0, 1))).split("\0")[:-1]
        commands = dict(entry.partition("\n")[::2] for entry in entries)
        at_home = 'cd "$INSPAN_CHECKOUT" && export GIT_WORK_TREE="$PWD" && '
        return {name: at_home + command for name, command in commands.items() if command}

    def _save_plan(self, swap: Swap) -> None:
        plan = asdict(swap) | {"checkout": str(swap.checkout), "git_dir": str(swap.git_dir)}
        records.save(self.repository.git_dir / _PLAN, branch=self.branch, old=self.old, new=self.new, swap=plan)

    def _transact(self, tip: str, swap: Swap | None) -> None:
        """If this process dies, git's input ends, and it lets go of the branch."""
        ref, cwd = f"refs/heads/{self.branch}", swap.checkout if swap else self.repository.root
        command = ("update-ref", "-m", f"merge {self.new}: Fast-forward", "--stdin")
        env = environment({"reftable.lockTimeout": "100"}, hooks=True)  # `make` does the waiting.
        with start_git(*command, cwd=cwd, env=env, stderr=subprocess.STDOUT) as transaction:
            self._ask(transaction, f"start\nupdate {ref} {self.new} {tip}\n", "prepare")
            self._refuse_a_rebase(ref)
            if tip == self.old and not self.wanted():
                raise _Unwanted
            if not swap:
                self._ask(transaction, "", "commit")
                return
            if git("symbolic-ref", "--quiet", "HEAD", cwd=cwd, ok=(0, 1)).stdout != os.fsencode(f"{ref}\n"):
                raise Busy("its checkout keeps changing branch")
            with swap.locked():
                try:
                    swap.apply()
                    self._ask(transaction, "", "commit")
                except Exception:
                    if git("rev-parse", ref, cwd=cwd).stdout.decode().strip() == tip:
                        swap.undo()
                    raise

    def _ask(self, transaction: subprocess.Popen[bytes], lines: str, verb: str) -> None:
        requests, replies = cast("tuple[IO[bytes], IO[bytes]]", (transaction.stdin, transaction.stdout))
        with suppress(BrokenPipeError):
            os.write(requests.fileno(), os.fsencode(f"{lines}{verb}\n"))
        said = b""
        for line in replies:
            if line.endswith(f"{verb}: ok\n".encode()):  # A hook may have printed something before it.
                return
            said += line.removeprefix(b"start: ok\n")
        reason = said.decode(errors="replace").strip()
        if ".lock': File exists" in reason:
            raise Busy(reason.partition("\n")[0].removeprefix("fatal: prepare: ").removesuffix("."))
        if "cannot lock references" in reason:
            raise Busy(f"{self.repository.git_dir}/reftable/tables.list.lock exists")
        raise GitError(reason)

    def _refuse_a_rebase(self, ref: str) -> None:
        """A rebase ends by moving its branch from where it began, and `--abort` by putting it back there."""
        common = self.repository.git_dir
        for file in (folder / name for folder in (common, *common.glob("worktrees/*")) for name in _REBASES):
            with suppress(FileNotFoundError):
                if os.fsencode(ref) in file.read_bytes().split():
                    raise MergeRefused("dirty", f"{self.branch} is being rebased; finish or abort that")

    def _obstacle(self, swap: Swap, trouble: str, paths: Collection[str], remedy: str) -> MergeRefused:
        """It stops only a change to those files."""
        return MergeRefused("dirty", str(self._refusal(swap, trouble, paths, remedy)), files=paths)

    def _refusal(self, swap: Swap, trouble: str, paths: Iterable[str], remedy: str) -> MergeRefused:
        names = f" ({listed(sorted(paths))})" if paths else ""
        return MergeRefused(
            "dirty", f"{self.branch} is checked out in {swap.checkout}, which {trouble}{names}; {remedy}"
        )


def _recover_clone(root: Path) -> None:
    asyncio.run(recover(asyncio.run(Repository.open(root))))


async def _recover(repository: Repository) -> None:
    if not (plan := records.load(repository.git_dir / _PLAN)):
        return
    swap = Swap(**plan["swap"] | {name: Path(plan["swap"][name]) for name in ("checkout", "git_dir")})
    if (swap.checkout / ".git").exists():
        branch_lock = repository.git_dir / f"refs/heads/{plan['branch']}.lock"
        # Git itself was killed too, as by a power cut. A reftable has one lock, which does not say whose it is.
        with suppress(FileNotFoundError, NotADirectoryError):
            if branch_lock.read_text().strip() == plan["new"]:
                (swap.git_dir / "HEAD.lock").unlink(missing_ok=True)
                branch_lock.unlink()
        if await repository.git("rev-parse", "HEAD", cwd=swap.checkout, ok=(0, 128)) == plan["old"]:
            await in_thread(swap.undo)
        swap.release_dead_lock()
    (repository.git_dir / _PLAN).unlink()
    await in_thread(swap.discard)


@asynccontextmanager
async def _only_mover(repository: Repository) -> AsyncIterator[None]:
    """The lock is in the repository, as the plan is: runs of several state folders may share it."""
    folder = (repository.git_dir / _PLAN).parent
    folder.mkdir(exist_ok=True)
    with (folder / "fast-forward.lock").open("a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(0.02)
        yield
