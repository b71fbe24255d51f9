"""A checkout has those submodules that the user's has. Each is a clone that borrows the objects of theirs."""

from __future__ import annotations

import os
import re
from pathlib import Path

from inspan import Submodule
from inspan._deleting import delete
from inspan._git import WHOLE_AND_EXACT, GitError
from inspan._threads import in_thread
from inspan.workspace.changes import SUBMODULE
from inspan.workspace.checkouts.disarming import config_of, disarm
from inspan.workspace.checkouts.files import Checkout
from inspan.workspace.checkouts.own_git import NO_PUSH
from inspan.workspace.repository import Repository, environment

_PLAIN_SETTING = re.compile(
    r"core\.repositoryformatversion|extensions\.(objectformat|refstorage)"
    r"|remote\.origin\.(url|pushurl|fetch)|submodule\..*\.(url|active)"
)


class SubmoduleError(GitError):
    """A submodule's commit is neither in the user's clone of it nor on its remote."""


async def check_out(checkout: Checkout, *, force: bool) -> None:
    """Put each at its commit. Only `force` discards edits."""
    for name, commit in (await checkout.submodules()).items():
        await _check_out(checkout, checkout.repository.root / name, checkout.path / name, commit, force)


async def make_all_safe(checkout: Checkout) -> list[Submodule]:
    """Returns those that are checked out, at any depth."""
    named = [(checkout.path / name, commit) for name, commit in (await checkout.submodules()).items()]
    found = []
    for folder, commit in named:
        if git_dir := await make_safe(checkout, folder):
            found.append(Submodule(str(folder.relative_to(checkout.path)), git_dir, commit))
            named += await _below(checkout.repository, folder)
    return found


async def with_work(checkout: Checkout) -> list[str]:
    """Those that hold edits or commits of their own, which the user's repository cannot keep."""
    listed = (await checkout.submodules()).items()
    return [name for name, commit in listed if await _has_work(checkout, checkout.path / name, commit)]


async def _has_work(checkout: Checkout, folder: Path, commit: str) -> bool:
    if not await make_safe(checkout, folder):
        return False
    git = checkout.repository.git
    # Git would look into those below by itself, under their own settings.
    status = await git("status", "--porcelain", "--ignore-submodules=dirty", cwd=folder, ok=(0, 128))
    if status or await git("rev-parse", "HEAD", cwd=folder, ok=(0, 128)) != commit:
        return True
    return any([await _has_work(checkout, *inner) for inner in await _below(checkout.repository, folder)])


async def make_safe(checkout: Checkout, folder: Path) -> Path | None:
    """Disarm its git folder, before any git is run there, and return it. None if it has none in the checkout."""
    git, top = checkout.repository.git, checkout.path.resolve()
    found = await git("rev-parse", "--resolve-git-dir", folder / ".git", ok=(0, 128))
    git_dir = Path(found).resolve()
    if not (found and git_dir.is_relative_to(top) and folder.resolve().is_relative_to(top)):
        return None
    listing = await git("config", f"--file={git_dir / 'config'}", "--list", "-z", ok=(0, 128))
    entries = (entry.partition("\n") for entry in listing.split("\0"))
    kept = [(key, value) for key, _, value in entries if _PLAIN_SETTING.fullmatch(key)]
    disarm(git_dir, os.fsencode(config_of([*kept, ("core.worktree", os.path.relpath(folder.resolve(), git_dir))])))
    return git_dir


async def _below(repository: Repository, folder: Path) -> list[tuple[Path, str]]:
    """The folder and the commit of each of its own submodules."""
    listing = await repository.git("ls-files", "-z", "--stage", cwd=folder, ok=(0, 128))
    entries = (entry.partition("\t") for entry in listing.split("\0") if entry.startswith(SUBMODULE))
    return [(folder / name, facts.split()[1]) for facts, _, name in entries]


async def _check_out(checkout: Checkout, source: Path, target: Path, commit: str, force: bool) -> None:
    async def git(*args: str | Path, cwd: Path = target, ok: tuple[int, ...] = (0,)) -> str:
        return await checkout.repository.git(*args, cwd=cwd, ok=ok, env=environment(WHOLE_AND_EXACT))

    # A clone that has no index yet was cut short.
    is_cloned = (target / ".git").is_file() or (target / ".git/index").exists()
    if is_new := not (is_cloned and await make_safe(checkout, target)):
        if is_cloned and not force:
            return
        if not ((source / ".git").exists() and target.parent.resolve().is_relative_to(checkout.path.resolve())):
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
    for inner, its_commit in await _below(checkout.repository, target):
        await _check_out(checkout, source / inner.relative_to(target), inner, its_commit, force)
