"""Only what exists can be covered. So a missing settings folder is made, empty, for as long as any launch needs it.

Git does not see it, and the user can fill it from outside. Its time of change tells it from a folder of theirs.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

_UNTOUCHED = 10**9


@contextmanager
def placeholder(path: str, fillings: Mapping[str, str]) -> Iterator[Callable[[], bool]]:
    """Gives a test of whether it has been removed from outside, as by `git clean`.

    That uncovers it in every sandbox. So each holds a shared lock, and the last to leave removes it.
    """
    files = {f"{os.path.dirname(path)}/{name}": text for name, text in fillings.items()}
    files = {file: text for file, text in files.items() if os.path.dirname(file) == path}
    descriptor = None
    with suppress(PermissionError, NotADirectoryError):  # Nobody can make it, or the user just has.
        while (descriptor := _hold(path, files)) is None:
            pass
    try:
        yield lambda: descriptor is not None and not os.fstat(descriptor).st_nlink
    finally:
        if descriptor is not None:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if all(map(_is_untouched, (path, *files))):
                    for file in files:
                        os.unlink(file)
                    os.rmdir(path)
            os.close(descriptor)


def _is_untouched(path: str) -> bool:
    return os.lstat(path).st_mtime == _UNTOUCHED


def _hold(path: str, files: dict[str, str]) -> int | None:
    """None if another launch removed it at that moment."""
    with suppress(FileExistsError):
        os.mkdir(path)
        for file, text in files.items():
            with open(file, "x") as new:
                new.write(text)
        for made in (*files, path):
            os.utime(made, (_UNTOUCHED, _UNTOUCHED))
    try:
        descriptor = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return None
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    if os.fstat(descriptor).st_nlink:
        return descriptor
    os.close(descriptor)
    return None
