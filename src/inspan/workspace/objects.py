"""The git directory that holds the bytes of snapshots. It belongs to no work tree, so no filter applies."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Self, cast

from inspan._git import GitError, failure, git, start_git

CHUNK = 2**20
_MAX_PACKS = 100

_SETTINGS = {
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.compression": "0",  # It would be most of the time, and each content is stored only once.
    # These three bound git's memory, whatever the size of a file.
    "core.bigFileThreshold": "8m",
    "core.packedGitWindowSize": "8m",
    "core.packedGitLimit": "32m",
    "core.protectNTFS": "false",
    # Git syncs a pack to disk, but not a loose object.
    "fastimport.unpackLimit": "0",
}


def blob_id(size: int, chunks: Iterable[bytes]) -> str:
    """The name that git gives to this content."""
    digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def chunks_of(file: IO[bytes], size: int) -> Iterator[bytes]:
    """The next `size` bytes, or fewer if the file ends first."""
    while size and (chunk := file.read(min(size, CHUNK))):
        size -= len(chunk)
        yield chunk


class Objects:
    """One stretch of reading and writing. What was written can be read, and is on disk, once the block ends."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._reader: subprocess.Popen[bytes] | None = None
        self._writer: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._reader:
            self._reader.kill()
            self._reader.communicate()
        if self._writer:
            _stdout, stderr = self._writer.communicate()
            if self._writer.returncode:
                raise failure("fast-import", self._git_dir, stderr)

    def create(self) -> None:
        if self._git_dir.exists():
            return
        draft = self._git_dir.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700, parents=True)
        git("init", "--bare", "--template=", "--object-format=sha1", cwd=draft, env=self._environment(GIT_DIR=draft))
        draft.rename(self._git_dir)

    def tidy(self) -> None:
        """Each stretch of writing leaves a pack, and git opens them all."""
        if len(list(self._git_dir.glob("objects/pack/*.pack"))) > _MAX_PACKS:
            self.git("repack", "--geometric=2", "-d", "-n", "--window=0", "--no-write-bitmap-index")

    def git(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), **variables: Path) -> bytes:
        """Run git on this directory, with none of the user's settings."""
        cwd = variables.get("GIT_WORK_TREE", self._git_dir)
        return git(*args, cwd=cwd, env=self._environment(**variables), stdin=stdin, ok=ok).stdout

    def git_into(self, file: IO[bytes], *args: str) -> None:
        process = start_git(*args, cwd=self._git_dir, env=self._environment(), stdout=file)
        _stdout, stderr = process.communicate()
        if process.returncode:
            raise failure(args[0], self._git_dir, stderr)

    def write(self, content: bytes) -> str:
        return self.write_chunks(len(content), [content])

    def write_chunks(self, size: int, chunks: Iterable[bytes]) -> str:
        self._writer = self._writer or self._start("fast-import", "--quiet", "--depth=0")
        return blob_id(size, self._sent(cast("IO[bytes]", self._writer.stdin), size, chunks))

    def sizes(self, blobs: Collection[str]) -> dict[str, int]:
        asked = "\n".join(blobs).encode()
        listed = self.git("cat-file", "--batch-check=%(objectsize)", stdin=asked).splitlines() if blobs else []
        return {blob: int(size) if size.isdigit() else 0 for blob, size in zip(blobs, listed, strict=True)}

    def read(self, blob: str) -> bytes:
        return b"".join(self.read_chunks(blob))

    def read_chunks(self, blob: str) -> Iterator[bytes]:
        self._reader = self._reader or self._start("cat-file", "--batch")
        requests, replies = cast("tuple[IO[bytes], IO[bytes]]", (self._reader.stdin, self._reader.stdout))
        with suppress(BrokenPipeError):
            requests.write(f"{blob}\n".encode())
            requests.flush()
        match replies.readline().split():
            case [_, b"blob", size]:
                yield from chunks_of(replies, int(size))
                if replies.read(1) == b"\n":
                    return
        raise GitError(f"the snapshots in {self._git_dir} are damaged, or not this folder's: {blob} cannot be read")

    def _sent(self, pipe: IO[bytes], size: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
        try:
            pipe.write(b"blob\ndata %d\n" % size)
            for chunk in chunks:
                pipe.write(chunk)
                size -= len(chunk)
                yield chunk
            # A file that shrank while it was read must still fill the length that was announced.
            pipe.write(bytes(size))
            yield bytes(size)
        except BrokenPipeError:
            raise GitError(f"git stopped storing files in {self._git_dir}") from None

    def _start(self, *args: str) -> subprocess.Popen[bytes]:
        return start_git(*args, cwd=self._git_dir, env=self._environment())

    def _environment(self, **variables: Path) -> dict[str, str | None]:
        environment: dict[str, str | None] = {name: None for name in os.environ if name.startswith("GIT_")}
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        environment["GIT_CONFIG_COUNT"] = str(len(_SETTINGS))
        for number, (key, value) in enumerate(_SETTINGS.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return environment | {name: str(path) for name, path in {"GIT_DIR": self._git_dir, **variables}.items()}
