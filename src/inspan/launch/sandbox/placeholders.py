"""Only what exists can be covered. So a missing settings folder is made, empty, for as long as any launch needs it.

Git does not see it, and the user can fill it from outside. Its time of change tells it from a folder of theirs.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_UNTOUCHED = 10**9
FILLINGS = {".opencode": {".gitignore": b"node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"}}
"""OpenCode makes this file in each folder of settings, and exits 1 if it cannot."""


@contextmanager
def placeholder(path: str) -> Iterator[Callable[[], bool]]:
    """Gives a test of whether it has been removed from outside, as by `git clean`.

    That uncovers it in every sandbox. So each holds a shared lock, and the last to leave removes it.
    """
    files = {f"{path}/{name}": text for name, text in FILLINGS.get(os.path.basename(path), {}).items()}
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


def _hold(path: str, files: dict[str, bytes]) -> int | None:
    """None if another launch removed it at that moment."""
    with suppress(FileExistsError):
        os.mkdir(path)
        for file, text in files.items():
            with open(file, "xb") as new:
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
