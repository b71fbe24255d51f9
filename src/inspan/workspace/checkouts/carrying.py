"""On a cluster, a checkout here has only the files. What runs in it runs in a copy on a host, which does the set-up."""

from __future__ import annotations

import asyncio

from inspan import BadCall, Run, Source
from inspan.workspace.changes import listed
from inspan.workspace.checkouts import preparation, redirection
from inspan.workspace.checkouts.files import Checkout
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.checkouts.preparation import Setup


async def make_ready(run: Run, own: OwnGit, setup: Setup, *, to_judge: bool = False) -> None:
    """Have a checkout that holds no work set up, wherever the run's workers are."""
    if run.local:
        await preparation.prepare(run, own, setup)
    carry(run, own, setup, to_judge=to_judge)


async def is_ready(run: Run, checkout: Checkout, setup: Setup) -> bool:
    return not run.local or await preparation.is_prepared(checkout, setup)


async def variables(run: Run, checkout: Checkout) -> dict[str, str]:
    """For a command in a checkout that is ready. A host works out its own."""
    return await redirection.variables(checkout) if run.local else {}


def carry(run: Run, own: OwnGit, setup: Setup, *, to_judge: bool = False) -> None:
    turn = asyncio.Lock()  # Jobs may start side by side, and the files are read through one index.

    async def describe() -> Source:
        async with turn:
            return await _source(own, setup, to_judge)

    run.carry(own.checkout.path, describe)


async def _source(own: OwnGit, setup: Setup, to_judge: bool) -> Source:
    checkout, repository = own.checkout, own.checkout.repository
    if not (commit := checkout.commit):
        raise BadCall(f"{checkout.path} is gone, so no host can be sent it; check it out again")
    await _refuse_what_git_does_not_hold(checkout)
    if to_judge:
        files = await checkout.edited()
    else:
        files = (await checkout.take(without=preparation.products(checkout))).tree
    base = await repository.tip(own.base)
    fork = base and await repository.git("merge-base", base, commit, ok=(0, 1))
    refs = {f"refs/heads/{own.base}": fork} if fork else {}
    # Many builds ask git for the project's version.
    if tag := await repository.git("describe", "--tags", "--abbrev=0", commit, ok=(0, 128)):
        named = await repository.git("rev-parse", "--quiet", "--verify", f"refs/tags/{tag}", ok=(0, 1))
        refs |= {f"refs/tags/{tag}": named} if named else {}
    return Source(
        path=checkout.path,
        root=repository.root,
        git_dir=repository.git_dir,
        commit=commit,
        files=files,
        branch=own.branch,
        base=own.base,
        anchor=fork or commit,
        refs=refs,
        setup=setup.command,
        setup_timeout=setup.timeout,
        setup_may_fail=setup.may_fail,
        copy=[*map(str, setup.copy)],
        to_judge=to_judge,
    )


async def _refuse_what_git_does_not_hold(checkout: Checkout) -> None:
    """A host would have an empty folder or a pointer in its place, and a test might pass for want of it."""
    root = checkout.repository.root
    names = [name for name in await checkout.submodules() if (root / name / ".git").exists()]
    if names := names or await checkout.names("ls-files", "--", ":(exclude,attr:!filter)", ":(exclude,attr:-filter)"):
        raise BadCall(
            f"hosts are sent neither submodules nor files that go through a filter such as Git LFS, and {root} has "
            f"{listed(names)}; drop --temporal"
        )
