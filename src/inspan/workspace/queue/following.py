"""What follows a merge in the checkout that has the base, as it does after `git pull`."""

from __future__ import annotations

from pathlib import Path

from inspan import Run
from inspan.workspace.changes import SUBMODULE, changes, listed
from inspan.workspace.checkouts import hooks
from inspan.workspace.fast_forward import checkout_with
from inspan.workspace.repository import Repository


async def follow(run: Run, repository: Repository, branch: str, old: str, new: str, timeout: float | None) -> None:
    if checkout := await checkout_with(repository, branch):
        await _follow_submodules(run, repository, checkout, old, new, timeout)
        await _run_post_merge(run, repository, checkout, old, timeout)


async def _follow_submodules(
    run: Run, repository: Repository, checkout: Path, old: str, new: str, timeout: float | None
) -> None:
    """As `git pull` does: only with `submodule.recurse`. One that its owner has moved stays where it is."""
    behind = []
    for change in await changes(repository, old, new):
        folder = checkout / change.path
        is_there = change.mode == SUBMODULE and (folder / ".git").exists()
        if is_there and await repository.git("rev-parse", "HEAD", cwd=folder, ok=(0, 128)) == change.old_id:
            behind.append(change.path)
    if not behind:
        return
    if await repository.git("config", "--type=bool", "submodule.recurse", cwd=checkout, ok=(0, 1)) == "true":
        update = ["git", "--literal-pathspecs", "submodule", "update", "--recursive", "--checkout", "--", *behind]
        if (await run.exec(update, workdir=checkout, timeout=timeout, sandbox=False)).ok:
            return
    run.say(f"the merge moved {listed(behind)}; to follow it, run `git submodule update` in {checkout}")


async def _run_post_merge(run: Run, repository: Repository, checkout: Path, old: str, timeout: float | None) -> None:
    """As in git, the hook cannot undo the merge. It finds what changed by ORIG_HEAD."""
    await repository.git("update-ref", "ORIG_HEAD", old, cwd=checkout, ok=(0, 1, 128))
    if found := await hooks.find(repository, "post-merge", checkout=checkout):
        # Through a shell, which also runs a script that has no #! line, as git does.
        ran = await run.exec(found.script("post-merge", "0"), workdir=checkout, timeout=timeout)
        if ran.failure:
            run.say(f"merged, but the post-merge hook did not pass: {ran.failure}")
