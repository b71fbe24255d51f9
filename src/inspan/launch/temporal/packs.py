"""Git's objects on their way between machines.

A repository's history is in the store once, for all runs and hosts, as chains of packs: each has what one commit adds
to an earlier one. What a launch has beyond that goes with its request, and what it makes comes back with its ending.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from inspan import _git
from inspan.launch.temporal.protocol import Seal

FOLDER = "checkout"
"""In a request: `PACK` and `COPIES`."""
PACK = "objects.pack"
COPIES = "copies"
CHANGES = "changes.pack"
"""In an ending."""
ROOT = "root"
OBJECT_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"

_NAME = re.compile(rf"({OBJECT_ID})\.({OBJECT_ID}|{ROOT})\.(\d{{1,15}})\.([0-9a-f]{{64}})")
_SETTINGS = _git.NO_HOOKS | {"core.fsmonitor": "false", "core.useReplaceRefs": "false", "core.fsync": "objects"}


@dataclass(frozen=True)
class Link:
    """A pack in the store, with all that `commit` has and `after` has not."""

    commit: str
    after: str
    seal: Seal

    @classmethod
    def parse(cls, name: str) -> Link | None:
        parts = _NAME.fullmatch(name)
        return cls(parts[1], parts[2], Seal(int(parts[3]), parts[4])) if parts else None

    @property
    def name(self) -> str:
        return f"{self.commit}.{self.after}.{self.seal.size}.{self.seal.sha256}"


@dataclass(frozen=True)
class Objects:
    """Those of one repository. Every method blocks, and may raise `GitError`."""

    git_dir: Path

    def git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        return _git.git(*args, cwd=self.git_dir, env=self._env | dict(env or {}), stdin=stdin).stdout

    def pack(self, target: IO[bytes], wanted: Iterable[str], known: Collection[str]) -> None:
        """`target` must be a file of the system's."""
        lines = [*wanted, *(f"^{it}{kind}" for it in known for kind in ("", "^{tree}"))]
        # `pack-objects --revs` would stop at a tree that a partial clone lacks.
        walk = ("rev-list", "--objects", "--missing=allow-promisor", "--stdin")
        listing = self.git(*walk, stdin="".join(f"{line}\n" for line in lines).encode())
        bases = "".join(f"-{it}\n" for it in known).encode()  # A file may go as its difference from one of theirs.
        options = ("--delta-base-offset", "--quiet", "--stdout")
        with _git.start_git("pack-objects", *options, cwd=self.git_dir, env=self._env, stdout=target) as process:
            errors = process.communicate(bases + listing)[1]
        if process.returncode:
            raise _git.failure("pack-objects", self.git_dir, errors)

    def take(self, pack: IO[bytes], *command: str) -> None:
        """Feed a pack, which is a file of the system's, to `index-pack` or `unpack-objects`."""
        pack.flush()
        pack.seek(0)
        with _git.start_git(*command, cwd=self.git_dir, env=self._env, stdin=pack) as process:
            errors = process.communicate()[1]
        if process.returncode:
            raise _git.failure(command[0], self.git_dir, errors)

    @property
    def _env(self) -> dict[str, str]:
        settings = " ".join(f"'{key}={value}'" for key, value in _SETTINGS.items())
        # A host's cache reads its refs as files.
        return {"GIT_DIR": str(self.git_dir), "GIT_CONFIG_PARAMETERS": settings, "GIT_DEFAULT_REF_FORMAT": "files"}
