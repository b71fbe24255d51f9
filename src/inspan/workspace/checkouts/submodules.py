"""A checkout has those submodules that the user's has. Each is a clone that borrows the objects of theirs."""

from __future__ import annotations

from pathlib import Path

from inspan._threads import in_thread
from inspan.workspace.changes import SUBMODULE
from inspan.workspace.checkouts.files import WHOLE_AND_EXACT, Checkout, delete
from inspan.workspace.checkouts.own_git import NO_PUSH
from inspan.workspace.git import GitError
from inspan.workspace.repository import Repository, environment


class SubmoduleError(GitError):
    """A submodule's commit is neither in the user's clone of it nor on its remote."""


async def check_out(checkout: Checkout, *, force: bool) -> None:
    """Put each at its commit. Only `force` discards edits."""
    for name, commit in (await checkout.submodules()).items():
        await _check_out(checkout.repository, checkout.repository.root / name, checkout.path / name, commit, force)


async def with_work(checkout: Checkout) -> list[str]:
    """Those that hold edits or commits of their own, which the user's repository cannot keep."""
    found = []
    for name, commit in (await checkout.submodules()).items():
        folder, git = checkout.path / name, checkout.repository.git
        if (folder / ".git").exists() and (
            await git("rev-parse", "HEAD", cwd=folder, ok=(0, 128)) != commit
            or await git("status", "--porcelain", cwd=folder, ok=(0, 128))
        ):
            found.append(name)
    return found


async def _check_out(repository: Repository, source: Path, target: Path, commit: str, force: bool) -> None:
    async def git(*args: str | Path, cwd: Path = target, ok: tuple[int, ...] = (0,)) -> str:
        return await repository.git(*args, cwd=cwd, ok=ok, env=environment(WHOLE_AND_EXACT))

    # A clone that has no index yet was cut short.
    if is_new := not ((target / ".git").is_file() or (target / ".git/index").exists()):
        if not (source / ".git").exists():
            return
        await in_thread(delete, target)
        await git("clone", "--quiet", "--shared", "--no-checkout", "--origin=origin", source, target, cwd=source)
        url = await git("config", "remote.origin.url", cwd=source, ok=(0, 1))
        await git("config", "remote.origin.url", url or source)
        await git("config", "remote.origin.pushurl", NO_PUSH)
    if not await git("cat-file", "-t", commit, ok=(0, 128)):
        try:
            await git("fetch", "--quiet", "--no-recurse-submodules", "origin", commit)
        except GitError as error:
            raise SubmoduleError(f"the submodule {target.name} cannot get its commit {commit:.12}: {error}") from None
    await git("checkout", "--quiet", "--detach", *["--force"] * (force or is_new), commit)
    for entry in (await git("ls-files", "-z", "--stage")).split("\0"):
        if entry.startswith(SUBMODULE):
            facts, _, name = entry.partition("\t")
            await _check_out(repository, source / name, target / name, facts.split()[1], force)
