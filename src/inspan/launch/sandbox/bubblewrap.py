"""A plan's rules as the arguments of bubblewrap."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from inspan.launch.sandbox.plan import WRITABLE, Access, access_of, parents

NESTED = ("--unshare-user", "--unshare-net", "--ro-bind", "/", "/")
ROOT_KEEPS = {"CAP_CHOWN": 0, "CAP_DAC_OVERRIDE": 1, "CAP_FOWNER": 3, "CAP_SETFCAP": 31}
"""To work in a folder that another user owns, to unpack an archive, and to start a sandbox. None lifts a rule."""
_CAP_SYS_ADMIN = 21
_KERNELS = ("--dev", "/dev", "--proc", "/proc")


def isolation() -> list[str]:
    words = ["--unshare-pid", "--unshare-ipc", "--ro-bind", "/", "/", *_KERNELS]
    if os.geteuid() == 0:
        words += ["--cap-drop", "ALL", *(word for name in ROOT_KEEPS for word in ("--cap-add", name))]
    # In a user namespace, root would lose its hold on other users' files.
    return words if _may_mount() else ["--unshare-user", *words]


def mounts(rules: Mapping[str, Access]) -> Iterator[str]:
    sealed = []
    for path, access in sorted(_pinned(rules).items()):
        if access in WRITABLE:
            yield from ("--dev-bind-try" if path.startswith("/dev/") else "--bind-try", path, path)
        elif access == "read":
            yield from ("--ro-bind-try", path, path)
        elif os.path.isdir(path):
            yield from ("--tmpfs", path)
            sealed += [path] * (access == "hidden")
        elif os.path.exists(path):
            yield from ("--ro-bind", "/dev/null", path)
        if path == "/":
            yield from _KERNELS
    for path in sealed:  # Last, since the mounts below them need folders made.
        yield from ("--remount-ro", path)


def _pinned(rules: Mapping[str, Access]) -> dict[str, Access]:
    """A mount point cannot be renamed. Any other folder above a guarded path could be, and then made anew."""
    above = {parent for path, access in rules.items() if access != "write" for parent in parents(path)}
    return {**{path: "write" for path in above if access_of(path, rules) in WRITABLE}, **rules}


def _may_mount() -> bool:
    effective = Path("/proc/self/status").read_bytes().partition(b"CapEff:")[2].split()[0]
    return bool(int(effective, 16) >> _CAP_SYS_ADMIN & 1)
