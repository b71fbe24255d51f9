"""Reading many files of a repository's commits with one git."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, cast

from inspan._git import GitError, start_git
from inspan.workspace.repository import Repository, environment


async def sizes(repository: Repository, ids: Iterable[str]) -> dict[str, int]:
    listing = await repository.git("cat-file", "--batch-check", stdin="".join(f"{it}\n" for it in ids))
    return {words[0]: int(words[2]) for line in listing.splitlines() if len(words := line.split()) == 3}


@contextmanager
def reading(repository: Repository) -> Iterator[Callable[[str], bytes]]:
    """Gives a function from a blob's id to its bytes. It blocks, so use it in a thread."""
    with start_git("cat-file", "--batch", cwd=repository.root, env=environment()) as git:
        requests, replies = cast("tuple[IO[bytes], IO[bytes]]", (git.stdin, git.stdout))

        def read(blob: str) -> bytes:
            requests.write(f"{blob}\n".encode())
            requests.flush()
            match replies.readline().split():
                case [_, b"blob", size]:
                    return replies.read(int(size) + 1)[:-1]
            raise GitError(f"{repository.root} lacks the object {blob}; run `git fsck` there")

        yield read


def as_text(content: bytes) -> str | None:
    """None for a binary file. Git also takes UTF-16 for one, and any source file with a single NUL in it."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    if b"\0" not in content[:8000]:
        return content.decode("utf-8-sig", "replace")
    text = content.decode("utf-8-sig", "replace")
    return text if text.count("\0") + text.count("\ufffd") <= max(2, len(text) // 100) and text[0] != "\0" else None
