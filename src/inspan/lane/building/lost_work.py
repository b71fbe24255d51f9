"""Work that a builder's git commands have taken out of its files. Only those count, and they may well pass verify."""

from __future__ import annotations

from inspan import Reject
from inspan.workspace.changes import changes, listed
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.checkouts.working import Draft


async def require_not_rewound(own: OwnGit, draft: Draft, *, base: str) -> None:
    """After a reset, a rebase or a checkout of an older commit, they lack all that `base` has gained since."""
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


async def require_nothing_stashed(own: OwnGit, draft: Draft) -> None:
    """A stash that was applied, and not dropped, has lost nothing."""
    listing = ("diff-tree", "-r", "-z", "--name-only", "refs/stash^", "refs/stash", "--")
    if not (own.is_whole and (stashed := await own.git(*listing, ok=(0, 128)))):
        return
    changed = {it.path for it in await changes(own.checkout.repository, draft.start, draft.commit)}
    if left := [path for path in stashed.split("\0")[:-1] if path not in changed]:
        raise Reject(
            f"your edits to {listed(left)} are in a stash, which does not ship; run `git stash pop`, or "
            "`git stash clear` if they are not wanted"
        )
