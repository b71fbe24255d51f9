"""Putting what a host needs for a checkout into the store, and into the launch's folder."""

from __future__ import annotations

import hashlib
import os
import shutil
import socket
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.source import Source, Submodule
from inspan.launch.temporal import packs
from inspan.launch.temporal.packs import Link, Objects
from inspan.launch.temporal.request import TOP, Carried, History
from inspan.launch.temporal.store import Store, seal_of

_LONGEST_CHAIN = 64
"""Then the next link takes the place of its small ones, so that a new host makes few requests."""
_GIT_FILES = ("shallow", "info/attributes")
"""Not the ignore rules of this machine: a file that only they hide would be left on its host without a word."""


class Sender:
    def __init__(self, blobs: str, send: Collection[str]) -> None:
        """`send` has the untracked files that the user lets leave this machine."""
        self._store = Store(f"{blobs}/objects")
        self._send = {os.path.normpath(name) for name in send}
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)

    @contextmanager
    def laid_out(self, source: Source, folder: LaunchFolder) -> Iterator[Carried]:
        """For as long as it takes to pack the launch's folder. Blocks."""
        objects, cargo = Objects(source.git_dir), folder.path / packs.FOLDER
        repositories = (Submodule(TOP, source.git_dir, source.anchor), *source.submodules)
        texts = {it.name: _git_files(it.git_dir) for it in repositories}
        # A shallow clone that is deepened has more history than its packs hold.
        depths = sorted(it["shallow"] for it in texts.values() if "shallow" in it)
        identity = f"{socket.gethostname()} {source.git_dir} {len(source.commit)} {depths}"
        project = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
        with self._turns[project]:
            chains = {
                it.name: self._chain_to(it.commit, Objects(it.git_dir), project, folder.path) for it in repositories
            }
        sent = [name for name in source.copy if {name, str(source.root / name)} & self._send]
        wanted = [source.commit, source.files, *source.heads.values(), *source.refs.values()]
        shutil.rmtree(cargo, ignore_errors=True)
        try:
            (cargo / packs.COPIES).mkdir(parents=True)
            with (cargo / packs.PACK).open("wb") as pack:
                objects.pack(pack, wanted, [source.anchor])
            for name in sent:
                _copy(source.root / name, cargo / packs.COPIES / name)
            yield Carried(
                source=replace(source, copy=sent),
                project=project,
                store=self._store.url,
                histories={name: History([it.name for it in chains[name]], texts[name]) for name in chains},
                withheld=[name for name in source.copy if name not in sent],
            )
        finally:
            shutil.rmtree(cargo, ignore_errors=True)

    def _chain_to(self, commit: str, objects: Objects, project: str, room: Path) -> list[Link]:
        """The store is asked each time, since its owner may have had any pack expire."""
        chains = _whole_chains(filter(None, map(Link.parse, self._store.names(project))))
        if commit in chains:
            return chains[commit]
        ancestors = objects.git("rev-list", commit).decode().split() if chains else []
        chain = next((chains[it] for it in ancestors if it in chains), [])
        chain = _large_links(chain) if len(chain) >= _LONGEST_CHAIN else chain
        # Later packs leave out this commit's files, so a partial clone must get those that it lacks.
        objects.git("rev-list", "--objects", "--no-walk", "--quiet", commit)
        with TemporaryFile(dir=room) as pack:
            objects.pack(pack, [commit], [it.commit for it in chain[-1:]])
            link = Link(commit, chain[-1].commit if chain else packs.ROOT, seal_of(pack))
            self._store.make_folder(project)
            self._store.put(f"{project}/{link.name}", pack)
        return [*chain, link]


def _large_links(chain: list[Link]) -> list[Link]:
    """The first, and those after it that outweigh all that follow. Every host must fetch the others' objects again."""
    sizes = [link.seal.size for link in chain]
    return chain[: next(at for at in range(1, len(chain)) if sizes[at] <= sum(sizes[at + 1 :]))]


def _git_files(git_dir: Path) -> dict[str, str]:
    return {name: os.fsdecode(it.read_bytes()) for name in _GIT_FILES if (it := git_dir / name).is_file()}


def _whole_chains(links: Iterator[Link]) -> dict[str, list[Link]]:
    """The shortest for each commit, first link first."""
    following = defaultdict(list)
    for link in links:
        following[link.after].append(link)
    chains: dict[str, list[Link]] = {}
    reached = [packs.ROOT]
    for commit in reached:
        for link in following[commit]:
            if link.commit not in chains:
                chains[link.commit] = [*chains.get(commit, ()), link]
                reached.append(link.commit)
    return chains


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    else:
        with suppress(FileNotFoundError):  # The host's set-up then says so, as one here would.
            shutil.copy(source, target)
