"""Which paths differ between two commits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inspan.workspace.repository import Repository

ABSENT, LINK, SUBMODULE = "000000", "120000", "160000"
"""Git's modes for all that is not a regular file."""


@dataclass(frozen=True)
class Change:
    path: str
    old_mode: str
    mode: str
    old_id: str
    id: str

    @property
    def was_file(self) -> bool:
        return self.old_mode.startswith("100")

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")

    @property
    def blobs(self) -> list[str]:
        """The ids of the file as it was and as it is, where it is one."""
        return [self.old_id] * self.was_file + [self.id] * self.is_file


async def changes(repository: Repository, old: str, new: str) -> list[Change]:
    """A rename is a deletion and an addition. No setting hides a path."""
    options = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
    fields = (await repository.git("diff-tree", *options, old, new, "--")).split("\0")[:-1]
    return [Change(path, *facts[1:].split()[:4]) for facts, path in zip(fields[::2], fields[1::2], strict=True)]


def listed(paths: Sequence[str], limit: int = 10) -> str:
    """For a message of one line. A name may hold a newline, an escape code, or bytes that are not UTF-8."""
    names = ", ".join(path if path.isprintable() else ascii(path) for path in paths[:limit])
    return f"{names} and {len(paths) - limit:,} more" if len(paths) > limit else names
