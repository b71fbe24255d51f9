"""What a host keeps between launches: for each project its git objects, and checkouts that have been set up.

PROJECT/objects.git          a ref in `refs/links` for each pack that has come from the store
PROJECT/KIND-RANDOM/         a berth: one checkout, for one launch at a time
PROJECT/KIND-RANDOM/idle     its size, while no launch has it. A killed host's worker may still be in one without it

Hosts may share the folder, so each use holds a lock: a shared one on the project, and the only one on its berth.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import IO

from inspan.core.store.files import walk
from inspan.launch.temporal.host.rooms import clear
from inspan.launch.temporal.packs import Link, Objects
from inspan.launch.temporal.protocol import Seal
from inspan.launch.temporal.request import TOP, Carried
from inspan.launch.temporal.store import BadBlob, Store

_OBJECTS = "objects.git"
_IDLE = "idle"


class Cache:
    """Every method blocks."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder = folder
        self._limit = limit

    def objects_of(self, project: str) -> Objects:
        return Objects(self._folder / project / _OBJECTS)

    @contextmanager
    def berth(self, project: str, kind: str) -> Iterator[Path]:
        """The one of that kind that was used last, or a new one."""
        home = self._folder / project
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as locks:
            locks.enter_context(_lock(_lock_of(home), fcntl.LOCK_SH))
            home.mkdir(exist_ok=True)
            with _lock(home, fcntl.LOCK_EX):
                idle = max(home.glob(f"{kind}-*/{_IDLE}"), key=os.path.getmtime, default=None)
                berth = idle.parent if idle else Path(mkdtemp(prefix=f"{kind}-", dir=home))
                locks.enter_context(_lock(berth, fcntl.LOCK_EX))
                (berth / _IDLE).unlink(missing_ok=True)
            yield berth
            size = _size(berth)
            with _lock(home, fcntl.LOCK_EX):
                (berth / _IDLE).write_text(str(size))

    def stock(self, carried: Carried, pack: Path) -> int:
        """Get the objects that the launch needs, while it has a berth. Returns how many bytes that took."""
        objects, store = self.objects_of(carried.project), Store(carried.store)
        objects.git_dir.mkdir(exist_ok=True)
        with _lock(objects.git_dir, fcntl.LOCK_EX):
            for stale in (objects.git_dir / "config.lock", *objects.git_dir.glob("refs/links/*.lock")):
                stale.unlink(missing_ok=True)  # Of a host that was killed here.
            if not (objects.git_dir / "refs/links").exists():
                algorithm = "sha256" if len(carried.source.commit) > 40 else "sha1"
                objects.git("init", "--quiet", "--bare", "--template=", f"--object-format={algorithm}")
                objects.git("config", "core.bare", "false")
                objects.git("config", "core.excludesFile", os.devnull)
                (objects.git_dir / "refs/links").mkdir()
            for name, text in carried.histories[TOP].git_files.items():
                _replace(objects.git_dir / name, os.fsencode(text))
            for key, value in carried.source.author.items():
                objects.git("config", "--", key, value)
            lacking = [link for history in carried.histories.values() for link in _lacking(history.chain, objects)]
            for link in lacking:
                with TemporaryFile(dir=objects.git_dir) as file:
                    _fetch(store, f"{carried.project}/{link.name}", link.seal, file)
                    objects.take(file, "index-pack", "--stdin", "--fix-thin")
                objects.git("update-ref", f"refs/links/{link.commit}", link.commit)
        with pack.open("rb") as file:
            objects.take(file, "unpack-objects", "-q")
        return pack.stat().st_size + sum(link.seal.size for link in lacking)

    def trim(self) -> None:
        """Down to the limit: checkouts, and then whole projects, the longest unused first. What is in use stays."""
        if not self._folder.exists():
            return
        with _lock(self._folder, fcntl.LOCK_EX):
            homes = sorted((it for it in self._folder.iterdir() if it.is_dir()), key=os.path.getmtime)
            berths = sorted(berth for home in homes for berth in _unused(home))
            excess = sum(size for _, size, _ in berths) + sum(_size(home / _OBJECTS) for home in homes) - self._limit
            for used, size, berth in berths:
                if (excess > 0 or not used) and _remove_berth(berth):
                    excess -= size
            for home in homes:
                if excess > 0:
                    with suppress(BlockingIOError), _lock(_lock_of(home), fcntl.LOCK_EX | fcntl.LOCK_NB):
                        excess -= _size(home)
                        shelved = Path(mkdtemp(dir=self._folder))  # Half of a repository must not pass for one.
                        home.rename(shelved / home.name)
                        clear(shelved)


def _fetch(store: Store, name: str, seal: Seal, file: IO[bytes]) -> None:
    try:
        store.get(name, seal, file)
    except BadBlob:
        store.remove([name])  # A controller sends again only what the store does not list.
        raise


def _lacking(chain: list[str], objects: Objects) -> list[Link]:
    links = filter(None, map(Link.parse, reversed(chain)))
    return [*takewhile(lambda link: not (objects.git_dir / "refs/links" / link.commit).exists(), links)][::-1]


def _unused(home: Path) -> Iterator[tuple[float, int, Path]]:
    """When each berth was last used, its size and its folder. One that is not idle has neither time nor size."""
    with _lock(home, fcntl.LOCK_EX):
        for berth in home.glob("*-*"):
            idle = berth / _IDLE
            yield (idle.stat().st_mtime, int(idle.read_text() or 0), berth) if idle.exists() else (0, 0, berth)


def _remove_berth(berth: Path) -> bool:
    with ExitStack() as locks:
        with _lock(berth.parent, fcntl.LOCK_EX):
            try:
                locks.enter_context(_lock(berth, fcntl.LOCK_EX | fcntl.LOCK_NB))
            except BlockingIOError:
                return False
            (berth / _IDLE).unlink(missing_ok=True)
        clear(berth)
        return True


def _lock_of(home: Path) -> Path:
    """Beside the project's folder, which it outlasts."""
    (file := home.with_suffix(".lock")).touch()
    return file


@contextmanager
def _lock(path: Path, how: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    (draft := path.with_suffix(".new")).write_bytes(content)
    draft.rename(path)


def _size(folder: Path) -> int:
    total = 0
    with suppress(OSError):  # Git's temporary files come and go.
        for _, entry in walk(folder):
            total += entry.stat(follow_symlinks=False).st_blocks * 512
    return total
