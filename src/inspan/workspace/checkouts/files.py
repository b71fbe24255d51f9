"""The files of a checkout: writing a commit's, and reading them back as a tree.

Both go through the user's git folder, for its objects, filters and ignore rules, with an index that is kept outside the
checkout. The `.git` in the checkout is a worker's to use or to break, so nothing here depends on it.
"""

from __future__ import annotations

import shutil
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from filecmp import cmp
from pathlib import Path
from typing import Any

from inspan import InspanError
from inspan._deleting import delete
from inspan._git import WHOLE_AND_EXACT, GitError
from inspan._system import cores
from inspan._threads import in_thread
from inspan.workspace import records
from inspan.workspace.changes import SUBMODULE
from inspan.workspace.repository import Repository, environment
from inspan.workspace.spelling import may_ignore_case, respelt

FOR_COMMANDS = "inspan"
"""The folder in a checkout's `.git` for what its commands need besides its files. They can reach nothing around it."""
_PARALLEL = {"checkout.workers": str(max(1, cores() // 2))}
"""Writing in parallel takes half as much CPU again, which two cores do not win back."""


@dataclass(frozen=True)
class Files:
    tree: str
    repositories: list[str]
    """Folders that are left out, because each is a git repository and no submodule."""


@dataclass(frozen=True)
class Checkout:
    repository: Repository
    path: Path
    private: Path
    """For the index and the record."""

    @property
    def index(self) -> Path:
        """Always that of `commit`."""
        return self.private / "index"

    def for_commands(self, name: str) -> Path:
        return self.path / ".git" / FOR_COMMANDS / name

    @property
    def record(self) -> dict[str, Any]:
        """A damaged one counts as none: the files are then saved, and the checkout is made again."""
        with suppress(InspanError):
            return records.load(self.private / "checkout.json") or {}
        return {}

    def note(self, **facts: object) -> None:
        records.save(self.private / "checkout.json", **self.record | facts)

    def forget(self) -> None:
        """Before its files are changed or deleted, so that what is half done is never taken for a worker's edits."""
        self.note(commit=None, job=None)

    @property
    def commit(self) -> str | None:
        """What was last written here. None unless all of it was: a half-made checkout looks like deleted files."""
        return self.record.get("commit") if self.exists and self.index.exists() else None

    @property
    def exists(self) -> bool:
        return self.path.is_dir() and not self.path.is_symlink()

    async def git(self, *args: str, stdin: str = "", ok: Collection[int] = (0,), index: Path | None = None) -> str:
        """Run git on these files, with the user's objects and rules. `HEAD` is the user's, so never name it."""
        places = {"GIT_DIR": self.repository.git_dir, "GIT_WORK_TREE": self.path, "GIT_INDEX_FILE": index or self.index}
        env = environment(WHOLE_AND_EXACT | _PARALLEL) | {name: str(it) for name, it in places.items()}
        return await self.repository.git(*args, cwd=self.path, stdin=stdin, ok=ok, env=env)

    async def names(self, *args: str, ok: Collection[int] = (0,), index: Path | None = None) -> list[str]:
        return (await self.git(args[0], "-z", *args[1:], ok=ok, index=index)).split("\0")[:-1]

    async def has_index(self) -> bool:
        """One that git cannot read, as after a power cut, is deleted."""
        try:
            await self.git("ls-files", "--", ".git")
        except GitError:
            self.index.unlink(missing_ok=True)
        return self.index.exists()

    async def write(self, commit: str) -> None:
        """Make the tracked files those of `commit`. Only those that differ are written."""
        if not self.exists:
            await self.remove()
        self.forget()
        self.path.mkdir(parents=True, exist_ok=True)
        self.index.with_suffix(".lock").unlink(missing_ok=True)  # Only a killed git leaves one.
        rules = ("diff-index", "--cached", "--name-only", commit, "--", ":(glob)**/.gitattributes")
        has_new_rules = self.index.exists() and await self.git(*rules)
        await self.git("read-tree", "--reset", "-u", commit)
        if has_new_rules:  # They may change how any file is written.
            self.index.unlink()
            await self.git("read-tree", "--reset", "-u", commit)

    async def measure_from(self, commit: str) -> None:
        """Leave the files as they are. From now on, they count as changes to `commit`."""
        self.private.mkdir(parents=True, exist_ok=True)
        self.index.with_suffix(".lock").unlink(missing_ok=True)
        await self.git("read-tree", "--reset", commit)
        await self.git("update-index", "-q", "--refresh", ok=(0, 1))
        self.note(commit=commit)

    async def untracked(self, *, ignored: bool) -> list[str]:
        """With `ignored`, those too, and a folder that has no tracked file stands for all that it holds."""
        return await self.names("ls-files", "--others", "--directory" if ignored else "--exclude-standard")

    async def untracked_by_rule(self) -> dict[str, bool]:
        """Whether git ignores each. Only a folder that a rule names stands for all that it holds."""
        options = ("--porcelain", "--no-renames", "--ignored=matching", "-uall", "--ignore-submodules=all")
        return {it[3:]: it[0] == "!" for it in await self.names("status", *options) if it[0] in "?!"}

    async def edited(self) -> str:
        """The tree of the tracked files, as they are now."""
        return await self.git("write-tree", index=await self._index_of_edits())

    async def take(self, *, without: Collection[str] = ()) -> Files:
        """All files as they are now, less the untracked ones in `without`, and those that git ignores.

        A worker may ask for an ignored file by `git add --force`, or drop one by `git rm --cached`. The names of such
        files are all that its index is read for.
        """
        index = await self._index_of_edits()
        new = await self.names("ls-files", "--others", "--exclude-standard", index=index)
        repositories = {name.removesuffix("/") for name in new if name.endswith("/") and not is_under(name, without)}
        submodules = repositories & set(await self._declared_submodules()) if repositories else set()
        forced, dropped = await self._asked_of_ignored()
        wanted = [name for name in (*new, *forced) if not (name.endswith("/") or is_under(name, without))]
        if may_ignore_case(self.path, wanted):
            dropped.update(respelt(self.path, await self.names("ls-files", index=index), wanted))
        await self._update(index, dropped, "--force-remove")
        await self._update(index, [*wanted, *submodules], "--add", "--replace")
        return Files(await self.git("write-tree", index=index), sorted(repositories - submodules))

    async def submodules(self) -> dict[str, str]:
        """The commit of each, by its path."""
        if not (self.path / ".gitmodules").exists():
            return {}
        entries = (entry.partition("\t") for entry in await self.names("ls-files", "--stage"))
        return {path: facts.split()[1] for facts, _, path in entries if facts.startswith(SUBMODULE)}

    async def delete(self, names: Iterable[str]) -> None:
        for name in names:
            await in_thread(delete, self.path / name)

    async def remove(self) -> None:
        self.forget()
        await in_thread(delete, self.path)
        await in_thread(delete, self.private)

    async def _index_of_edits(self) -> Path:
        draft = self.private / "draft"
        draft.with_suffix(".lock").unlink(missing_ok=True)
        shutil.copy2(self.index, draft)  # With its time, by which git knows which entries it must not trust.
        fields = await self.names("diff-files", "--name-status", "--ignore-submodules=dirty")
        statuses = dict(zip(fields[1::2], fields[::2], strict=True))
        gone = [name for name, status in statuses.items() if status == "D"]
        edited = await self._really_edited([name for name, status in statuses.items() if status != "D"])
        await self._update(draft, gone, "--force-remove")
        await self._update(draft, edited, "--replace")
        return draft

    async def _update(self, index: Path, names: Collection[str], *options: str) -> None:
        if names:
            await self.git("update-index", *options, "-z", "--stdin", stdin=_lines(names), index=index)

    async def _really_edited(self, names: list[str]) -> list[str]:
        """Git calls an untouched file modified if it was committed against its attributes, as with CRLF and `text`."""
        if not names:
            return []
        fresh = self.private / "fresh"
        await in_thread(delete, fresh)
        await self.git("checkout-index", f"--prefix={fresh}/", "-z", "--stdin", stdin=_lines(names))
        edited = await in_thread(lambda: [name for name in names if not _same_file(self.path / name, fresh / name)])
        await in_thread(delete, fresh)
        return edited

    async def _asked_of_ignored(self) -> tuple[list[str], set[str]]:
        """The ignored files that the worker has added to its index, and those that it has taken out."""
        listing, own = ("ls-files", "--cached", "--ignored", "--exclude-standard"), self.path / ".git"
        try:
            if (own / "index").is_file() and cmp(self.index, own / "index", shallow=False):
                return [], set()
            theirs = set(await self.names(*listing, index=own / "index"))
        except GitError:
            return [], set()
        ours, top = set(await self.names(*listing)), self.path.resolve()
        files = {name: self.path / name for name in theirs - ours}
        forced = [
            name
            for name, file in files.items()
            if (file.is_symlink() or file.is_file()) and file.parent.resolve() == (top / name).parent
        ]
        # An index that was deleted, or made by `git init`, lacks them without anyone's having asked.
        is_the_given = (own / "index").exists() and (own / "objects/info/alternates").exists()
        return forced, ours - theirs if is_the_given else set()

    async def _declared_submodules(self) -> list[str]:
        entries = await self.names("config", "--file=.gitmodules", "--get-regexp", r"\.path$", ok=(0, 1, 128))
        return [entry.partition("\n")[2] for entry in entries]


def is_under(name: str, entries: Collection[str]) -> bool:
    """Whether it, or a folder above it, is among the entries. As in git's lists, a folder ends in a slash."""
    return name in entries or any(name[: end + 1] in entries for end, char in enumerate(name) if char == "/")


def _same_file(one: Path, other: Path) -> bool:
    modes = {file.lstat().st_mode & (stat.S_IFMT(0o177777) | stat.S_IXUSR) for file in (one, other)}
    return len(modes) == 1 and stat.S_ISREG(modes.pop()) and cmp(one, other, shallow=False)


def _lines(names: Iterable[str]) -> str:
    return "".join(f"{name}\0" for name in names)
