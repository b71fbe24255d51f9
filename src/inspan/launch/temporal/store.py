"""The store at `--blobs`: named blobs that appear whole, are checked when read, and move in bounded memory."""

from __future__ import annotations

import asyncio
import hashlib
import os
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec

from inspan.core.model.errors import BadCall, InspanError
from inspan.launch.temporal.protocol import Seal

T = TypeVar("T")

_BLOCK = 16 * 2**20
"""S3 takes 10,000 parts, so a blob may have 160 GiB."""
_SMALL = 2**20
_RETRY = 0.5
_FIRST_PATIENCE = 10.0
_THREADS = 32
_S3 = "s3://"


class StoreError(InspanError):
    """The store cannot be used just now."""


class BadBlob(StoreError):
    """A blob is missing or damaged: trying again will not help."""


def store_url(blobs: str) -> str:
    """The address as every host must see it."""
    scheme, is_url, rest = blobs.partition("://")
    if not is_url or scheme.lower() == "file":
        return str(Path(rest or blobs).expanduser().absolute())
    if scheme.lower() != "s3" or not rest.strip("/") or set(rest) & set("*?[@"):
        raise BadCall(f"--blobs takes a shared folder or s3://BUCKET/PREFIX, not {blobs!r}")
    return _S3 + rest.strip("/")


def seal_of(file: IO[bytes]) -> Seal:
    file.seek(0)
    digest = hashlib.sha256()
    while block := file.read(2**20):
        digest.update(block)
    return Seal(file.tell(), digest.hexdigest())


class Store:
    """All its methods but `persist` block: call them through `in_thread`."""

    def __init__(self, url: str) -> None:
        self.url = store_url(url)
        self._is_s3 = self.url.startswith(_S3)
        self._has_worked = False

    async def persist(self, work: Callable[[], Awaitable[T]], seconds: float, give_up: asyncio.Event) -> T:
        """Try again through an outage. A store that has never worked gets little time: its settings may be wrong."""
        began = time.monotonic()
        while True:
            try:
                return await work()
            except StoreError as error:
                patience = seconds if self._has_worked else min(seconds, _FIRST_PATIENCE)
                if isinstance(error, BadBlob) or give_up.is_set() or time.monotonic() - began > patience:
                    raise
            await asyncio.sleep(_RETRY)

    def make_folder(self, name: str) -> None:
        """Only a controller does, so a host whose folder is not the shared one fails at once."""
        if not self._is_s3:
            with self._using() as files:
                files.makedirs(self._path(name), exist_ok=True)

    def remove_if_empty(self, *names: str) -> None:
        """In order, and none after the first that holds something."""
        with suppress(OSError):
            for name in () if self._is_s3 else names:
                Path(self._path(name)).rmdir()

    def put(self, name: str, source: IO[bytes] | None = None) -> None:
        path = self._path(name)
        draft = path if self._is_s3 else f"{path}.{os.urandom(4).hex()}~"
        with self._using() as files:
            if source is None or source.seek(0, os.SEEK_END) < _SMALL:
                files.pipe_file(draft, _from_start(source).read() if source else b"")
            else:
                with files.open(draft, "wb", block_size=_BLOCK) as target:
                    shutil.copyfileobj(_from_start(source), target, _SMALL)
            if draft != path:
                Path(draft).rename(path)

    def get(self, name: str, seal: Seal, target: IO[bytes]) -> None:
        target.seek(0)
        for start in range(0, seal.size, _BLOCK):
            with self._using() as files:
                block = files.cat_file(self._path(name), start=start, end=min(start + _BLOCK, seal.size))
            target.write(block)
        if seal_of(target) != seal:
            raise BadBlob(f"{self._path(name)} does not match its hash")
        target.seek(0)

    def read(self, name: str) -> bytes:
        """A small blob that has no seal."""
        with self._using() as files:
            return bytes(files.cat_file(self._path(name), start=0, end=_SMALL))

    def has(self, name: str) -> bool:
        with suppress(BadBlob), self._using() as files:
            return bool(files.info(self._path(name)))
        return False

    def names(self, folder: str) -> list[str]:
        with suppress(BadBlob), self._using() as files:
            # On S3, `ls` makes a second request when it finds nothing.
            paths = files.find(self.url, prefix=f"{folder}/") if self._is_s3 else files.ls(self._path(folder))
            return [path.rpartition("/")[2] for path in paths if not path.endswith("~")]
        return []

    def remove(self, names: Sequence[str]) -> None:
        paths = [self._path(name) for name in names]
        with self._using() as files:
            if self._is_s3:
                files.rm(paths)
            else:
                for path in paths:
                    Path(path).unlink(missing_ok=True)

    def _path(self, name: str) -> str:
        return f"{self.url}/{name}"

    @contextmanager
    def _using(self) -> Iterator[Any]:
        try:
            yield _file_system(self._is_s3)
        except Exception as error:  # botocore and aiohttp raise many kinds, with no common base.
            kind = BadBlob if isinstance(error, FileNotFoundError) else StoreError
            raise kind(f"cannot use the store at {self.url}: {error!s:.300}") from None
        self._has_worked = True


def _from_start(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return file


@cache
def _file_system(is_s3: bool) -> Any:
    if not is_s3:
        return fsspec.filesystem("file")
    config = {
        # s3fs retries by itself. With botocore's retries inside those, a store that is down takes minutes to say so.
        "retries": {"total_max_attempts": 1},
        "max_pool_connections": _THREADS,
        # Every blob is checked against its own hash.
        "request_checksum_calculation": "when_required",
        "response_checksum_validation": "when_required",
    }
    return fsspec.filesystem("s3", use_listings_cache=False, config_kwargs=config)


_threads = ThreadPoolExecutor(_THREADS, "inspan-store")
"""Not the loop's few threads: some large transfers would hold up every small one."""


def in_thread(work: Callable[..., T], *args: Any) -> Awaitable[T]:
    return asyncio.get_running_loop().run_in_executor(_threads, work, *args)
