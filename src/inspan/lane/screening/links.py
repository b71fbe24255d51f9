"""Links that would lead somewhere else, or nowhere, in a fresh clone."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from inspan.lane.screening.subject import Fault, Subject
from inspan.workspace.changes import LINK, SUBMODULE

_MAX_HOPS = 40
"""As in Linux."""


def broken_links(subject: Subject, read: Callable[[str], bytes]) -> Iterator[Fault]:
    for change in subject.changes:
        moved = (source := subject.sources.get(change.path)) and source.old_id == change.id
        if change.mode == LINK and not (moved and read(change.id).startswith(b"/")):
            trouble = _follow(subject, change.path, read)
            if trouble:
                yield Fault(change.path, f"a link {trouble}; make it a relative link to a tracked file, or delete it")


def _follow(subject: Subject, link: str, read: Callable[[str], bytes]) -> str | None:
    """Walk the commit's tree as the kernel would walk a checkout of it."""
    here: list[str] = []
    ahead, hops = link.split("/"), 0
    while ahead:
        name = ahead.pop(0)
        if name == "..":
            if not here:
                return "that leads out of the repository"
            here.pop()
        elif name not in ("", "."):
            path = "/".join((*here, name))
            if subject.modes.get(path) == SUBMODULE and ".." not in ahead:
                return None
            if subject.modes.get(path) != LINK:
                here.append(name)
                continue
            if (hops := hops + 1) > _MAX_HOPS:
                return "that leads in a circle"
            target = os.fsdecode(read(subject.links[path]))
            if target.startswith("/"):
                return "to an absolute path"
            ahead[:0] = target.split("/")
    end = "/".join(here)
    is_there = not end or end in subject.modes or any(path.startswith(f"{end}/") for path in subject.modes)
    return None if is_there else "to a file that the commit does not have"
