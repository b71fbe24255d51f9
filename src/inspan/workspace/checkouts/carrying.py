"""On a cluster, a checkout here has only the files. What runs in it runs in a copy on a host, which does the set-up."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from inspan import BadCall, Run, Source
from inspan.workspace.changes import listed
from inspan.workspace.checkouts import preparation, redirection, submodules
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


def carry(
    run: Run, own: OwnGit, setup: Setup, *, to_judge: bool = False, first: Callable[[], Awaitable[None]] | None = None
) -> None:
    """`first` is done before each launch is sent."""
    turn = asyncio.Lock()  # Jobs may start side by side, and the files are read through one index.

    async def describe() -> Source:
        async with turn:
            if first:
                await first()
            return await _source(own, setup, to_judge)

    run.carry(own.checkout.path, describe)


async def _source(own: OwnGit, setup: Setup, to_judge: bool) -> Source:
    checkout, repository = own.checkout, own.checkout.repository
    if not (commit := checkout.commit):
        raise BadCall(f"{checkout.path} is gone, so no host can be sent it; check it out again")
    await _refuse_filters(checkout)
    checked_out = await submodules.make_all_safe(checkout)
    if to_judge:
        files = await checkout.edited()
    else:
        files = (await checkout.take(without=preparation.products(checkout))).tree
    heads = {"branch": commit, "HEAD": commit} if to_judge else await own.hand_over_heads([commit], or_else=commit)
    base = await repository.tip(own.base)
    fork = base and await repository.git("merge-base", base, commit, ok=(0, 1))
    refs = {f"refs/heads/{own.base}": fork} if fork else {}
    # Many builds ask git for the project's version.
    if tag := await repository.git("describe", "--tags", "--abbrev=0", commit, ok=(0, 128)):
        named = await repository.git("rev-parse", "--quiet", "--verify", f"refs/tags/{tag}", ok=(0, 1))
        refs |= {f"refs/tags/{tag}": named} if named else {}
    author = await checkout.names("config", "--get-regexp", r"^user\.(name|email)$", ok=(0, 1))
    return Source(
        path=checkout.path,
        root=repository.root,
        git_dir=repository.git_dir,
        commit=commit,
        files=files,
        branch=own.branch,
        heads=heads,
        base=own.base,
        anchor=fork or commit,
        refs=refs,
        submodules=checked_out,
        author=dict(entry.partition("\n")[::2] for entry in author),
        setup=setup.command,
        setup_timeout=setup.timeout,
        setup_may_fail=setup.may_fail,
        copy=[*map(str, setup.copy)],
        to_judge=to_judge,
    )


async def _refuse_filters(checkout: Checkout) -> None:
    """A host would have a pointer or ciphertext in place of the file, and a test might pass for want of it."""
    if names := await checkout.names("ls-files", "--", ":(exclude,attr:!filter)", ":(exclude,attr:-filter)"):
        raise BadCall(
            f"hosts are sent no files that go through a filter such as Git LFS, and {checkout.repository.root} has "
            f"{listed(names)}; drop --temporal"
        )
