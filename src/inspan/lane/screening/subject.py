"""The change that is screened, and what a screen finds in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from inspan.workspace import Repository, blobs
from inspan.workspace.changes import ABSENT, LINK, Change, changes
from inspan.workspace.kinds import matcher


@dataclass(frozen=True)
class Fault:
    path: str
    reason: str
    """What is wrong and what would mend it. It never quotes the file."""
    place: str = ""
    """What a message names, if that is not the path: a line of it, or a folder above it."""
    allowed: bool = False
    unless: tuple[str, str] | None = None
    """A git attribute of the path, with the value by which a project asks for just this."""


@dataclass(frozen=True)
class Subject:
    repository: Repository
    since: str
    commit: str
    changes: list[Change]
    sizes: dict[str, int]
    modes: dict[str, str] = field(repr=False)
    """Of every path in the commit."""
    links: dict[str, str] = field(repr=False)
    """The blob of every link in it."""
    sources: dict[str, Change]
    """For a file that was renamed, the deletion of its old name."""

    @classmethod
    async def read(cls, repository: Repository, since: str, commit: str) -> Subject:
        changed = await changes(repository, since, commit)
        sizes = await blobs.sizes(repository, {blob for change in changed for blob in change.blobs})
        entries = (await repository.git("ls-tree", "-r", "-z", "--full-tree", commit)).split("\0")[:-1]
        modes = {entry.partition("\t")[2]: entry[:6] for entry in entries}
        links = {entry.partition("\t")[2]: entry.split()[2] for entry in entries if entry.startswith(LINK)}
        renames = ("diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status", since, commit)
        fields = (await repository.git(*renames)).split("\0")[:-1]
        by_path = {change.path: change for change in changed}
        sources = {new: by_path[old] for old, new in zip(fields[1::3], fields[2::3], strict=True)}
        return cls(repository, since, commit, changed, sizes, modes, links, sources)

    @cached_property
    def added(self) -> list[str]:
        return [change.path for change in self.changes if change.old_mode == ABSENT]

    @cached_property
    def in_base(self) -> set[str]:
        return (self.modes.keys() | {change.path for change in self.changes}) - set(self.added)

    def before(self, change: Change) -> str | None:
        """The blob that a file was in the base, under this name or another."""
        source = self.sources.get(change.path, change)
        return source.old_id if source.was_file else None


is_fixture = matcher("fixture/ fixtures/ __fixtures__/ testdata/ test-data/ test_data/ **/test*/**/data/")


def folders_of(path: str) -> list[str]:
    """The path and the folders above it, from the top."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
