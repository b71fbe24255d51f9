"""What a lane leaves behind it, for `rm` and `gc`."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from inspan import InspanError
from inspan.runs.shipped import Json
from inspan.workspace import Repository
from inspan.workspace.worktrees import remove_checkouts


async def unshipped(reports: Iterable[Json]) -> str | None:
    """The first build of these lanes that is not merged, not pushed, and on no branch of the user's own."""
    for report in reports:
        if report["merged"] or (report["stage"], report["shipped"]) == ("done", "pr"):
            continue
        if report["saved"]:
            return f"its builder's unfinished work is in {report['saved'][-1]}"
        repository = await Repository.open(Path(report["repo"]))
        built = report["head"] if any(it["origin"] == "built" for it in report["revisions"]) else None
        for commit in filter(None, {built, await repository.tip(report["branch"])}):
            if not (await _is_the_users(repository, commit) or await _is_squashed(repository, commit, report["base"])):
                return f"its work on {report['branch']} is not merged or pushed"
    return None


async def tidy_after(folder: Path, repo: str, reports: Iterable[Json]) -> list[str]:
    """Remove a deleted run's checkouts, and each branch with nothing on it. Says where work is kept."""
    repository = None
    with suppress(InspanError):  # It may have gone first.
        repository = await Repository.open(Path(repo))
    kept = await remove_checkouts(folder, repository)
    for report in reports:
        if repository and not await _remove_if_empty(repository, report["branch"], report["base"]):
            kept.append(f"its branch {report['branch']} stays")
    return kept


async def _is_the_users(repository: Repository, commit: str) -> bool:
    listing = ("for-each-ref", "--format=%(refname)", f"--contains={commit}", "refs/heads", "refs/remotes", "refs/tags")
    refs = (await repository.git(*listing, ok=(0, 129))).split()  # 129: git has pruned the commit.
    return any(not ref.startswith(("refs/heads/inspan/", "refs/heads/inspan-")) for ref in refs)


async def _is_squashed(repository: Repository, commit: str, base: str) -> bool:
    """Whether one commit of the base makes the same change as all that this one has beyond the base."""

    async def patch_ids(lines: str) -> set[str]:
        # One line of context tells two places apart, and is all that a merge with no conflict leaves the same.
        patches = await repository.git("diff-tree", "--stdin", "-r", "-U1", "--binary", stdin=f"{lines}\n")
        return set((await repository.git("patch-id", "--stable", stdin=f"{patches}\n")).split()[::2])

    tip = await repository.tip(base)
    if not (fork := tip and await repository.git("merge-base", commit, tip, ok=(0, 1, 128))):
        return False
    a_file = (await repository.git("diff-tree", "-r", "-z", "--name-only", fork, commit)).partition("\0")[0]
    later = await repository.git("rev-list", "--full-history", f"{fork}..{tip}", "--", f":(literal){a_file}")
    return bool(await patch_ids(f"{commit} {fork}") & await patch_ids(later))


async def _remove_if_empty(repository: Repository, branch: str, base: str) -> bool:
    if not (tip := await repository.tip(branch)):
        return True
    base_tip = await repository.tip(base)
    if base_tip and await repository.contains(base_tip, tip) and not await repository.checkout_of(branch):
        await repository.git("update-ref", "-d", f"refs/heads/{branch}", tip)
        return True
    return False
