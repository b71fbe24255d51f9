"""A build that takes in other commits. Code begins the merge, the builder mends the files, and code commits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inspan import Reject
from inspan.workspace import Repository
from inspan.workspace.changes import changes, listed
from inspan.workspace.checkouts import commits
from inspan.workspace.checkouts.proving import Proving

_MARKER = r"^(<{7,}|\|{7,}|={7,}|>{7,})([[:space:]].*)?$"
_CONFLICT = re.compile(r"^<{7,} .*\n((?s:.*?))^\|{7,} .*\n((?s:.*?))^={7,}\r?\n((?s:.*?))^>{7,} .*", re.MULTILINE)
_GREP = ("grep", "-z", "--text", "-E", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")


@dataclass(frozen=True)
class Merge:
    proving: Proving
    theirs: Sequence[str]
    instead_of: str | None = None
    """A commit under the lane's work that `theirs` replaces."""

    async def begin(self, start: str) -> str:
        """A commit on `start`, for the builder's checkout alone: the merged files, with markers where they conflict.

        So no `git reset` or `git merge --abort` of the builder's can lose the other side.
        """
        repository, begun = self._repository, start
        for commit in self.theirs:
            if self.instead_of:
                tree = await commits.tree_of(repository, commit)
                commit = await commits.commit(repository, tree, [self.instead_of], "Replaced", signed=False)
            begun = await self.proving.merge_with_markers(commit, begun)
        tree = await commits.tree_of(repository, begun)
        return await self.proving.site.hold(await commits.commit(repository, tree, [start], "Merged", signed=False))

    async def start_of(self, begun: str) -> str:
        return await self._repository.git("rev-parse", f"{begun}^")

    async def parents(self, kept: list[str]) -> list[str]:
        """One that another contains is dropped, so a commit that is being replaced simply moves to the new base."""
        return await commits.independent(
            self._repository, [*(it for it in kept if it != self.instead_of), *self.theirs]
        )

    async def require_resolved(self, begun: str, files: str) -> None:
        """Stricter than screening, which a builder can switch off for a file, and which lets `=======` be prose."""
        added = await self._markers(begun)
        if not (paths := {path for path, line in added if line.startswith("<")}):
            return
        allowed: Counter[tuple[str, str]] = Counter()
        for side in (await self.start_of(begun), *self.theirs):
            allowed += await self._markers(side, paths)
        conflicted = {path for path, line in added if line.startswith("<") and added[path, line] > allowed[path, line]}
        if left := sorted({path for path, _ in await self._markers(files, paths) - allowed} & conflicted):
            raise Reject(f"conflict markers are left in {listed(left)}; resolve each conflict, and delete its markers")

    async def dropped(self, begun: str, files: str) -> list[str]:
        """The paths that are back as they were before the merge, or where one side of a conflict was simply taken."""
        start, git = await self.start_of(begun), self._repository.git
        still = {it.path for it in await changes(self._repository, start, files)}
        paths = {it.path for it in await changes(self._repository, start, begun)} - still
        conflicted = {path for path, _ in await self._markers(begun)}
        for it in await changes(self._repository, begun, files):
            if it.path in conflicted and it.was_file and it.is_file:
                marked, resolved = [await git("cat-file", "blob", blob) for blob in it.blobs]
                if _takes_a_side(marked, resolved):
                    paths.add(it.path)
        return sorted(paths)

    async def _markers(self, commit: str, paths: Iterable[str] = ()) -> Counter[tuple[str, str]]:
        only = (f":(literal){path}" for path in paths)
        found = await self._repository.git(*_GREP, "-e", _MARKER, commit, "--", *only, ok=(0, 1))
        lines = (line.removeprefix(f"{commit}:").partition("\0") for line in found.split("\n") if line)
        return Counter((path, text.rstrip()) for path, _, text in lines)

    @property
    def _repository(self) -> Repository:
        return self.proving.site.repository


def _takes_a_side(marked: str, resolved: str) -> bool:
    """Whether a conflict has kept all the new lines of one side and none of the other's. Joining them rewrites both."""
    around = Counter(_lines(_CONFLICT.sub("", marked)))
    kept = set(Counter(_lines(resolved)) - around)
    for conflict in _CONFLICT.finditer(marked):
        ours, before, theirs = (set(_lines(part)) for part in conflict.groups())
        sides = [ours - before - theirs, theirs - before - ours]
        if all(sides) and any(one <= kept and other.isdisjoint(kept) for one, other in (sides, sides[::-1])):
            return True
    return False


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line]
