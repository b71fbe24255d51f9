"""The `.git` in a checkout: a repository of its own, which borrows the user's objects and has a copy of their settings.

A linked worktree would share their branches, stash, hooks and settings with whatever runs in it.
"""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from inspan._deleting import delete
from inspan._git import WHOLE_AND_EXACT
from inspan._threads import in_thread
from inspan.workspace.checkouts.disarming import Setting, config_of, disarm
from inspan.workspace.checkouts.files import FOR_COMMANDS, Checkout
from inspan.workspace.repository import Repository, environment

_NOT_COPIED = re.compile(
    r"core\.(bare|worktree|hookspath|repositoryformatversion|sharedrepository)|lfs\.storage"
    r"|(extensions|index|include|includeif|branch|maintenance)\..*"
)
_QUIET = {"gc.auto": "0", "maintenance.auto": "false", "core.fsmonitor": "false"}
"""Each starts a process in the background."""
_OF_FILTERS = ("git-crypt", "crypt")
"""These hold the keys and scripts of git-crypt and transcrypt, without which their filters fail."""
COPIED_FILES = ("shallow", "info/attributes", "info/exclude", *_OF_FILTERS)
_NO_CTIME = ("core.trustCtime", "false")
"""Watching a set-up changes that time of its files."""
NO_PUSH = "/pushing/is/off/in/this/checkout"
_PATTERN_CHARS = re.compile(r"[\\*?\[ ]")


@dataclass(frozen=True)
class OwnGit:
    checkout: Checkout
    branch: str
    base: str
    refs: Mapping[str, str] | None = None
    """In place of the repository's own."""

    @property
    def folder(self) -> Path:
        return self.checkout.path / ".git"

    async def git(
        self, *args: str, stdin: str = "", ok: Collection[int] = (0,), settings: Mapping[str, str] | None = None
    ) -> str:
        self.disarm()
        env = environment(settings) | {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(self.checkout.path)}
        return await self.checkout.repository.git(*args, cwd=self.checkout.path, stdin=stdin, ok=ok, env=env)

    def disarm(self) -> None:
        """Take back the settings, hooks and filters that a worker or a command may have put there."""
        if not (self._settings.exists() and self.checkout.exists):
            return
        disarm(self.folder, self._settings.read_bytes())
        if self.folder.is_dir():
            self._copy(_OF_FILTERS)

    async def renew(self, head: str, *, guarded: bool) -> None:
        """Replace it by one whose branch is at `head`, and whose index is that of the checkout's commit.

        A `guarded` one cannot push, and has none of the user's branches but the base: there is no draft to switch to.
        """
        repository = self.checkout.repository
        wanted = (*self._base_refs, "refs/tags") if guarded else ("refs/heads", "refs/remotes", "refs/tags")
        refs = await repository.git("for-each-ref", "--format=%(objectname) %(refname)", *wanted)
        if self.refs is not None:
            refs = "\n".join(f"{target} {name}" for name, target in self.refs.items())
        settings = await settings_of(repository, long_ids=len(head) > 40, pushes=not guarded)
        texts = {
            "config": config_of(settings),
            "objects/info/alternates": f"{repository.git_dir}/objects\n",
            "packed-refs": refs and f"{refs}\n",
            f"refs/heads/{self.branch}": f"{head}\n",
            "HEAD": f"ref: refs/heads/{self.branch}\n",  # Last: without it, the folder is no repository.
        }
        await in_thread(self._write, texts)
        self.exclude_what_was_made()

    def exclude_what_was_made(self) -> None:
        """So that `git status` shows a worker what will be taken, and its `git clean` spares the set-up's files."""
        products = self.checkout.record.get("products", {})
        patterns = (_PATTERN_CHARS.sub(r"\\\g<0>", name) for name, is_ignored in products.items() if not is_ignored)
        self.disarm()
        self._append("info/exclude", "".join(f"\n/{pattern}\n" for pattern in patterns))

    @contextmanager
    def trusting_its_index(self) -> Iterator[None]:
        """Git reads each file that is as new as the index. A set-up that asks it for a version would seem to."""
        index, later = self.folder / "index", int(time.time()) + 2
        os.utime(index, (later, later))
        yield
        with suppress(OSError):
            if index.stat().st_mtime == later:
                shutil.copystat(self.checkout.index, index)

    @property
    def is_whole(self) -> bool:
        return all((self.folder / name).exists() for name in ("HEAD", "objects/info/alternates"))

    async def tip(self) -> str | None:
        return await self.git("show-ref", "--verify", "--hash", f"refs/heads/{self.branch}", ok=(0, 128)) or None

    async def heads(self) -> dict[str, str]:
        """Wherever a worker may have put work, as a `Source` names them. It may have left none."""
        lines = (await self.git("show-ref", "--head", ok=(0, 1, 128))).splitlines()
        refs = {name: commit for commit, name in (line.split(" ") for line in lines)}
        stashes = await self.git("rev-list", "--walk-reflogs", "refs/stash", "--") if "refs/stash" in refs else ""
        copied = set(os.fsdecode(self._copied.read_bytes()).splitlines() if self._copied.exists() else ())
        names = {it: it for it in refs if it.startswith("refs/heads/") and f"{refs[it]} {it}" not in copied}
        names |= {f"refs/heads/{self.branch}": "branch", "HEAD": "HEAD"}
        found = {names[name]: commit for name, commit in refs.items() if name in names}
        return found | {f"stash@{{{number}}}": commit for number, commit in enumerate(stashes.split())}

    async def hand_over_heads(self, known: Collection[str], *, or_else: str) -> dict[str, str]:
        """Returns them, with `or_else` for a branch that has gone."""
        found = await self.heads()
        for commit in {*found.values()}.difference(known):
            await self.hand_over(commit)
        return {"branch": or_else, "HEAD": found.get("branch", or_else)} | found

    async def hand_over(self, commit: str) -> None:
        """Copy a commit that was made here into the user's repository."""
        self.disarm()
        await self.checkout.repository.fetch(str(self.folder), commit)

    async def catch_up(self) -> None:
        """Put the base where the user has it now."""
        update = "--format=update %(refname) %(objectname)"
        if updates := await self.checkout.repository.git("for-each-ref", update, *self._base_refs):
            await self.git("update-ref", "--stdin", stdin=f"{updates}\n", ok=(0, 128))

    @property
    def _base_refs(self) -> tuple[str, str]:
        return f"refs/heads/{self.base}", f"refs/remotes/*/{self.base}"

    @property
    def _settings(self) -> Path:
        return self.checkout.private / "config"

    @property
    def _copied(self) -> Path:
        """Lists the refs that it began with."""
        return self.checkout.private / "refs"

    def _write(self, texts: dict[str, str]) -> None:
        folder = self.folder
        if folder.is_symlink() or not folder.is_dir():
            delete(folder)
        delete(folder / "HEAD")
        for entry in folder.glob("*"):
            if entry.name not in ("modules", FOR_COMMANDS):  # The first has the submodules that the set-up cloned.
                delete(entry)
        for name in ("hooks", "info"):
            (folder / name).mkdir(parents=True)
        shutil.copy2(self.checkout.index, folder / "index")
        self._copy(COPIED_FILES)
        self._settings.write_bytes(os.fsencode(texts["config"]))
        self._copied.write_bytes(os.fsencode(texts["packed-refs"]))
        for name, text in texts.items():
            self._append(name, text)

    def _copy(self, names: Collection[str]) -> None:
        for name in names:
            delete(self.folder / name)
            if (source := self.checkout.repository.git_dir / name).exists():
                (shutil.copytree if source.is_dir() else shutil.copy)(source, self.folder / name)

    def _append(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open("ab") as file:
            file.write(os.fsencode(text))


async def settings_of(repository: Repository, *, long_ids: bool, pushes: bool) -> list[Setting]:
    """The repository's own, and those that the user's files give it by its place, through `includeIf`."""
    everywhere = await _listed(repository, {"GIT_DIR": os.devnull})
    listed = await _listed(repository, {})
    settings = [
        (key, _from_anywhere(value, repository.root) if re.fullmatch(r"remote\..*\.(push)?url", key) else value)
        for scope, key, value in listed
        if (scope, key, value) not in everywhere and not _NOT_COPIED.fullmatch(key)
    ]
    # Hooks that are defined in settings would run whatever `core.hooksPath` says.
    hooks = (key.removesuffix("event") for _, key, _ in listed if re.fullmatch(r"hook\..*\.event", key))
    settings += [(f"{hook}enabled", "false") for hook in hooks]
    if pushes:  # What is pushed, or brought over, has its large files in the user's store.
        store = await repository.git("config", "lfs.storage", ok=(0, 1)) or "lfs"
        settings += [("lfs.storage", str(repository.git_dir / store))]
    else:
        settings = [it for it in settings if not it[0].endswith(".pushurl")]
        remotes = [key for key, _ in settings if re.fullmatch(r"remote\..*\.url", key)]
        settings += [(f"{key.removesuffix('url')}pushurl", NO_PUSH) for key in remotes]
        settings += [("commit.gpgSign", "false")]  # Its commits are thrown away, and a key may ask for a person.
    ids = [("core.repositoryFormatVersion", "1"), ("extensions.objectFormat", "sha256")] if long_ids else []
    return [*ids, ("core.bare", "false"), *settings, *WHOLE_AND_EXACT.items(), *_QUIET.items(), _NO_CTIME]


async def _listed(repository: Repository, env: dict[str, str]) -> list[tuple[str, str, str]]:
    fields = (await repository.git("config", "--list", "--show-scope", "-z", env=env)).split("\0")[:-1]
    entries = (entry.partition("\n") for entry in fields[1::2])
    return [
        (scope, key, value if has_value else "true")
        for scope, (key, has_value, value) in zip(fields[::2], entries, strict=True)
    ]


def _from_anywhere(url: str, root: Path) -> str:
    return str(root / url) if url and ":" not in url and (root / url).exists() else url
