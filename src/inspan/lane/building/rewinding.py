"""A builder that has gone back in the history, by a reset, a rebase or a checkout, and stayed there."""

from __future__ import annotations

from inspan import Reject
from inspan.workspace.changes import changes, listed
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.checkouts.working import Draft


async def require_not_rewound(own: OwnGit, draft: Draft, *, base: str) -> None:
    """Only its files count, so they would take back all that `base` has gained since, and may well pass verify."""
    repository = own.checkout.repository
    head = own.is_whole and await own.git("rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1, 128))
    if not head or await own.git("merge-base", head, draft.start, ok=(0, 1, 128)) == draft.start:
        return
    if not (older := await own.git("merge-base", head, base, ok=(0, 1, 128))):
        return
    as_given = {it.path for it in await changes(repository, older, draft.start)}
    lost = as_given - {it.path for it in await changes(repository, older, draft.commit)}
    if undone := [it.path for it in await changes(repository, older, base) if it.path in lost]:
        raise Reject(
            f"the checkout has gone back to commit {older:.12}, so its files undo other people's work in "
            f"{listed(undone)}. Commit your own, and run `git merge {draft.start:.12}`. If the task is to undo that "
            f"work, run `git reset --soft {draft.start:.12}` instead"
        )
