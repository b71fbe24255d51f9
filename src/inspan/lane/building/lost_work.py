"""Work that a builder's git commands have taken out of its files. Only those count, and they may well pass verify."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

from inspan import Reject
from inspan._threads import in_thread
from inspan.workspace import Repository, blobs
from inspan.workspace.changes import Change, changes, listed
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.checkouts.working import Draft

_has_a_word = re.compile(rb"[\w\x80-\xff]").search


async def require_not_rewound(own: OwnGit, draft: Draft, *, base: str) -> None:
    """After a reset, a rebase or a checkout of an older commit, they lack all that `base` has gained since."""
    repository = own.checkout.repository
    head = own.is_whole and await own.git("rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1, 128))
    if not head or await own.git("merge-base", head, draft.start, ok=(0, 1, 128)) == draft.start:
        return
    if not (older := await own.git("merge-base", head, base, ok=(0, 1, 128))):
        return
    theirs, mine = await changes(repository, older, base), await changes(repository, draft.start, draft.commit)
    if undone := await in_thread(_undone, repository, theirs, {it.path: it for it in mine}):
        raise Reject(
            f"the checkout has gone back to commit {older:.12}, so its files undo other people's work in "
            f"{listed(undone)}. Commit your own, and run `git merge {draft.start:.12}`. If your files are as you mean "
            f"them, as when the task is to undo that work, run `git reset --soft {draft.start:.12}` instead"
        )


async def require_nothing_stashed(own: OwnGit) -> None:
    """Only the builder knows whether its files have all that it wants of a stash."""
    listing = ("stash", "show", "--include-untracked", "--name-only", "-z")
    if own.is_whole and await own.git("for-each-ref", "refs/stash", ok=(0, 128)):
        stashed = (await own.git(*listing, ok=(0, 1, 128))).split("\0")[:-1]
        raise Reject(
            f"your edits to {listed(stashed)} are in a stash, which does not ship; run `git stash pop` until none is "
            "left, or `git stash clear` if your files have all that you want of them"
        )


def _undone(repository: Repository, theirs: list[Change], mine: dict[str, Change]) -> list[str]:
    with blobs.reading(repository) as read:
        return [it.path for it in theirs if it.path in mine and _takes_back(mine[it.path], it, read)]


def _takes_back(mine: Change, theirs: Change, read: Callable[[str], bytes]) -> bool:
    """The whole file, or any line of it. A builder that only amended a commit has lost nothing."""
    if (mine.mode, mine.id) == (theirs.old_mode, theirs.old_id):
        return True
    (added, removed), (they_added, they_removed) = _lines_changed(mine, read), _lines_changed(theirs, read)
    return bool(removed & they_added or added & they_removed)


def _lines_changed(change: Change, read: Callable[[str], bytes]) -> tuple[Counter[bytes], Counter[bytes]]:
    """Those that it adds, and those that it removes. Any two changes may share a blank line or a bracket."""
    old = Counter(filter(_has_a_word, read(change.old_id).splitlines()) if change.was_file else ())
    new = Counter(filter(_has_a_word, read(change.id).splitlines()) if change.is_file else ())
    return new - old, old - new
