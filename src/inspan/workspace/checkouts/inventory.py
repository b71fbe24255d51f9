"""Each file that a set-up made, so that what a later command adds to its folders is never taken for the set-up's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from inspan._deleting import delete
from inspan.workspace import records
from inspan.workspace.checkouts.files import Checkout


def take(checkout: Checkout, made: Iterable[str]) -> None:
    records.save(checkout.private / "inventory.json", stamps=dict(_stamps(checkout, made)))


def restore(checkout: Checkout, made: Iterable[str]) -> bool:
    """Delete what is new among `made`. False if a file of the set-up's has changed or gone."""
    before, now = _taken(checkout), dict(_stamps(checkout, made))
    for name in now.keys() - before.keys():
        delete(checkout.path / name)
    return before.items() <= now.items()


def changed(checkout: Checkout, names: Iterable[str]) -> set[str]:
    before = _taken(checkout)
    return {name for name, stamp in _stamps(checkout, names) if before.get(name) != stamp}


def _taken(checkout: Checkout) -> dict[str, str]:
    return dict((records.load(checkout.private / "inventory.json") or {}).get("stamps", {}))


def _stamps(checkout: Checkout, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in (name.removesuffix("/") for name in names):
        path = checkout.path / name
        if path.is_dir() and not path.is_symlink():
            yield name, "folder"
            yield from _stamps(checkout, [f"{name}/{child.name}" for child in path.iterdir()])
        elif os.path.lexists(path):
            status = path.lstat()
            yield name, f"{status.st_size} {status.st_mtime_ns}"
