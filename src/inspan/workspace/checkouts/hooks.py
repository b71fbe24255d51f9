"""Running the user's hooks from the same place in a checkout as they have in the user's.

A hook may find the project by its own path. Run where it is, it would judge, and change, the user's files.
"""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from inspan._deleting import delete
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.repository import Repository, environment

_OFF = ("false", "no", "off", "0", "")


@dataclass(frozen=True)
class Hooks:
    folder: Path
    files: list[str]
    """The hooks in that folder."""
    configured: Mapping[str, list[str]]
    """By event, the shell commands that git's settings give, as they can since git 2.54."""

    def commands(self, name: str) -> list[str]:
        """For a shell, in git's order. The hook's arguments may follow each."""
        lines = [shlex.join(("sh", "-c", f'{it} "$@"', it)) for it in self.configured[name]]
        return lines + [shlex.quote(str(self.folder / name))] * (name in self.files)

    def script(self, name: str, arguments: str) -> str:
        """As git does, it runs them all, and fails if one did."""
        lines = (f"{command} {arguments} || status=$?" for command in self.commands(name))
        return "; ".join(("status=0", *lines, "exit $status"))

    def placed_in(self, repository: Repository, top: Path) -> Hooks:
        return replace(self, folder=_place(repository, top, self.folder)) if self.files else self


async def find(repository: Repository, *names: str, checkout: Path | None = None) -> Hooks | None:
    """The user's of those names, if any. Their folder may be one that git ignores, as husky's is, and in no commit."""
    top, env = checkout or repository.root, environment(hooks=True)
    folder = top / await repository.git("rev-parse", "--git-path", "hooks", cwd=top, env=env)
    files = [name for name in names if os.access(folder / name, os.X_OK)]
    listing = await repository.git("config", "-z", "--get-regexp", r"^hook\.", cwd=top, env=env, ok=(0, 1))
    configured = {name: [*_configured(listing, name)] for name in names}
    return Hooks(folder, files, configured) if files or any(configured.values()) else None


def _configured(listing: str, event: str) -> Iterator[str]:
    entries = (entry.partition("\n") for entry in listing.split("\0"))
    settings = [(key, value if has_value else "true") for key, has_value, value in entries]
    last, hooks = dict(settings), list[str]()
    for key, value in settings:
        if key.endswith(".event") and value in (event, ""):  # An empty one takes back those before it.
            hook = key.removesuffix(".event")
            hooks = [it for it in hooks if it != hook] + [hook] * bool(value)
    for hook in hooks:
        is_off = any(last.get(f"{it}.enabled", "true").lower() in _OFF for it in (hook, f"hook.{event}"))
        if not is_off and (command := last.get(f"{hook}.command")):
            yield command


def install(own: OwnGit, source: Hooks, names: Iterable[str]) -> Path:
    """Returns a folder for `core.hooksPath` that has only the hooks of those names."""
    return install_in(own.checkout.repository, own.checkout.path, source, names)


def install_in(repository: Repository, top: Path, source: Hooks, names: Iterable[str]) -> Path:
    """The same, for any copy of the repository's checkout."""
    placed, folder = source.placed_in(repository, top), top / ".git/chosen-hooks"
    delete(folder)
    folder.mkdir()
    for name in names:
        if placed.commands(name):
            script = placed.script(name, '"$@"')
            (folder / name).write_bytes(os.fsencode(f"#!/bin/sh\n{script}\n"))
            (folder / name).chmod(0o700)
    return folder


def _place(repository: Repository, top: Path, source: Path) -> Path:
    homes = {repository.git_dir: top / ".git", repository.root: top}
    place = next((there / source.relative_to(it) for it, there in homes.items() if source.is_relative_to(it)), None)
    if place is None or not place.resolve().is_relative_to(top.resolve()):  # A worker's link may lead anywhere.
        return source
    place.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        real, copy = entry.resolve(), place / entry.name
        if os.path.lexists(copy) or not entry.exists():
            continue
        if real.is_relative_to(repository.root) and (twin := top / real.relative_to(repository.root)).exists():
            copy.symlink_to(twin)
        else:
            (shutil.copytree if entry.is_dir() else shutil.copy)(entry, copy)
    return place
