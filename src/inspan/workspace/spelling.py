"""Names on a disk that ignores letter case, as a Mac's does. There a renamed file still answers to its old name."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def may_ignore_case(folder: Path, names: Iterable[str]) -> bool:
    return any(os.path.lexists(folder / name.swapcase()) for name in names if name != name.swapcase())


def respelt(folder: Path, old: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """Each of the `old` names that the disk takes for one of the `new`, with that one."""
    spellings, found = {folded(name): name for name in new}, {}
    for name in old:
        with suppress(OSError):
            other = spellings.get(folded(name))
            if other and os.path.samestat((folder / name).lstat(), (folder / other).lstat()):
                found[name] = other
    return found
