"""A git repository that several runs, and its owner, use at the same time."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from inspan import BadCall, InspanError
from inspan._git import NO_HOOKS, git
from inspan._threads import in_thread

_Refusal: TypeAlias = Literal["conflict", "verify", "dirty"]

_SETTINGS = {
    "core.fsync": "objects,reference",  # A commit that the ledger names must outlast a power cut too.
    "core.useReplaceRefs": "false",  # What `git replace` shows is not what a push or a clone gets.
    "core.packedRefsTimeout": "20000",  # Each deletion of a ref takes this lock, and runs delete theirs side by side.
    "reftable.lockTimeout": "20000",  # There, each change of any ref takes the same lock.
    "core.fsmonitor": "false",  # This and the next start daemons, which would outlive the run.
    "maintenance.auto": "false",
}
_STALLED_TRANSFER = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}


class MergeRefused(InspanError):
    """A branch was left as it was: for a `conflict`, a failed `verify`, or a `dirty` checkout of it."""

    kind: _Refusal
    onto: str | None
    """The commit of the base that the change conflicts with, or fails on."""
    files: list[str]
    """Those that conflict, or that are in the way."""
    output: str
    """How the verify command or the set-up failed, with the end of what it printed."""

    def __init__(
        self, kind: _Refusal, message: str, *, onto: str | None = None, files: Iterable[str] = (), output: str = ""
    ) -> None:
        super().__init__(message)
        self.kind, self.onto, self.files, self.output = kind, onto, list(files), output


@dataclass(frozen=True)
class Repository:
    root: Path
    """The top of the checkout that the caller named."""
    git_dir: Path
    """The `.git` folder that all its worktrees share."""

    @classmethod
    async def open(cls, path: Path) -> Repository:
        where = ("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        found = await in_thread(lambda: git(*where, cwd=path, ok=(0, 128)))
        if found.returncode:
            reason = found.stderr.decode(errors="replace").strip()
            raise BadCall(f"{path} is not in a git checkout ({reason}); name one, or run `git init` and commit")
        root, common = _text(found.stdout).split("\n")
        return cls(Path(root), Path(common))

    async def git(
        self,
        *args: str | Path,
        cwd: Path | None = None,
        stdin: str = "",
        ok: Collection[int] = (0,),
        env: Mapping[str, str] | None = None,
    ) -> str:
        """What git printed, less the last newline. Hooks are off. An exit code outside `ok` raises `GitError`."""
        env = {**environment(), **(env or {})}
        if args[0] in ("commit", "commit-tree", "merge") and not await self.git("var", "GIT_AUTHOR_IDENT", ok=(0, 128)):
            for role in ("AUTHOR", "COMMITTER"):
                env |= {f"GIT_{role}_NAME": "inspan", f"GIT_{role}_EMAIL": "inspan@localhost"}
        data = stdin.encode(errors="surrogateescape")
        return _text((await in_thread(lambda: git(*args, cwd=cwd or self.root, env=env, stdin=data, ok=ok))).stdout)

    async def tip(self, branch: str) -> str | None:
        """The commit of the branch with exactly that name, if there is one."""
        return await self._find(f"refs/heads/{branch}")

    async def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or not await self.git("rev-list", "-1", ancestor, f"^{commit}", "--")

    async def checkout_of(self, branch: str) -> Path | None:
        """Where the branch is checked out, if anywhere."""
        listing = await self.git("worktree", "list", "--porcelain")
        for entry in listing.split("\n\n"):
            first, *rest = entry.split("\n")
            if f"branch refs/heads/{branch}" in rest:
                return Path(first.removeprefix("worktree "))
        return None

    async def first_marker(self, git_dir: Path, markers: Collection[str]) -> str | None:
        """Of those by which git shows a command to be unfinished. With a reftable, some are refs and not files."""
        refs = [marker for marker in markers if marker.endswith("_HEAD")]
        asked = "".join(f"{marker}\n" for marker in refs)
        said = (await self.git(f"--git-dir={git_dir}", "cat-file", "--batch-check", stdin=asked)).split("\n")
        there = {marker for marker in refs if f"{marker} missing" not in said}
        return next((it for it in markers if it in there or (git_dir / it).exists()), None)

    async def fetch(self, remote: str, refspec: str) -> None:
        """Fetch that alone. No tag, tracking branch or FETCH_HEAD of the user's changes."""
        options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap=")
        await self.git("fetch", *options, remote, refspec)

    def lock_name(self, purpose: str) -> str:
        """For `run.lock`: the same from each of the repository's worktrees. The base moves only under `merge`."""
        return f"{purpose} in {self.git_dir}"

    async def _find(self, ref: str) -> str | None:
        return await self.git("show-ref", "--verify", "--hash", ref, ok=(0, 128)) or None


def environment(settings: Mapping[str, str] | None = None, *, hooks: bool = False) -> dict[str, str]:
    """For a git that works beside the repository's owner. `settings` override theirs, as `git -c` does."""
    pairs = {**_SETTINGS, **({} if hooks else NO_HOOKS), **(settings or {})}.items()
    parameters = " ".join("=".join("'" + word.replace("'", r"'\''") + "'" for word in pair) for pair in pairs)
    return {"GIT_CONFIG_PARAMETERS": parameters, "GIT_OPTIONAL_LOCKS": "0", **_STALLED_TRANSFER}


def _text(output: bytes) -> str:
    return output.decode(errors="surrogateescape").removesuffix("\n")
