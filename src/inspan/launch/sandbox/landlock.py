"""A plan's rules as a Landlock ruleset. The numbers are those of the kernel's `linux/landlock.h`.

Landlock only grants, and a grant holds for all below it. So a folder is hidden by granting all that is beside it, and
nothing can be kept back inside a folder that is writable.
"""

from __future__ import annotations

import ctypes
import os
import stat
import struct
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache

from inspan.launch.sandbox.bubblewrap import ROOT_KEEPS
from inspan.launch.sandbox.plan import UNSEEN, Access, access_of, parents

OLDEST = 2
"""Version 1 lets no file move between folders."""
PORTS_SINCE = 4
_SCOPES_SINCE = 6
COVERED_SINCE = {3: "files from being emptied", _SCOPES_SINCE: "your processes from signals", 9: "your sockets"}

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_RULE, _PORT_RULE = 1, 2
_PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 24, 38

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 4
_MAKE_CHAR, _MAKE_DIR, _MAKE_BLOCK, _TRUNCATE, _CONNECT_UNIX = 1 << 6, 1 << 7, 1 << 11, 1 << 14, 1 << 16
_RIGHTS_SINCE = {OLDEST: _TRUNCATE - 1, 3: _TRUNCATE, 9: _CONNECT_UNIX}
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT_UNIX
_READ = _EXECUTE | _READ_FILE
_GRANTS: dict[Access, int] = {"write": ~(_MAKE_CHAR | _MAKE_BLOCK), "home": _MAKE_DIR | _REMOVE_DIR}
_CONNECT_TCP = 1 << 1
_ABSTRACT_SOCKETS, _SIGNALS = 1, 1 << 1
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")

_libc = ctypes.CDLL(None, use_errno=True)


@cache
def version() -> int:
    """0 if the kernel has no Landlock."""
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def ruleset(rules: Mapping[str, Access], ports: Collection[int] | None) -> int:
    """A descriptor for `restrict`. With `ports`, TCP reaches no others."""
    handled = sum(rights for since, rights in _RIGHTS_SINCE.items() if version() >= since)
    descriptor = _create(handled, 0 if ports is None else _CONNECT_TCP, _ABSTRACT_SOCKETS | _SIGNALS)
    devices: dict[str, Access] = {f"/dev/{name}": "write" for name in _DEVICES}
    for path, rights in _grants({"/dev": "hidden", **devices, **rules}):
        with suppress(FileNotFoundError, PermissionError):
            _grant(descriptor, path, rights & handled)
    for port in ports or ():
        _call(_ADD_RULE, descriptor, _PORT_RULE, struct.pack("=QQ", _CONNECT_TCP, port), 0)
    return descriptor


def close_abstract_sockets() -> None:
    """They have no file, so bubblewrap cannot close them without closing the network."""
    if version() >= _SCOPES_SINCE:
        scope = _create(0, 0, _ABSTRACT_SOCKETS)
        try:
            restrict(scope)
        finally:
            os.close(scope)


def restrict(ruleset: int) -> None:
    """Confine this thread, and all that it starts, for good."""
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    _call(_RESTRICT_SELF, ruleset, 0)


def drop_capabilities() -> None:
    """Takes effect at the next exec. Only root has any."""
    for capability in set(range(64)) - set(ROOT_KEEPS.values()):
        _libc.prctl(_PR_CAPBSET_DROP, ctypes.c_ulong(capability))


def _grants(rules: Mapping[str, Access]) -> Iterator[tuple[str, int]]:
    yield "/", _READ_DIR
    divided = {parent for path, access in rules.items() if access in UNSEEN for parent in parents(path)}
    for path in divided:
        if access_of(path, rules) in ("read", "home"):
            with suppress(OSError):
                beside = {entry.path for entry in os.scandir(path)} - divided - rules.keys()
                yield from ((entry, _READ) for entry in beside)
    for path, access in rules.items():
        if access in _GRANTS:
            yield path, _GRANTS[access]
        if access in ("read", "home") and path not in divided:
            yield path, _READ | (0 if os.path.isdir(path) else _CONNECT_UNIX)


def _grant(ruleset: int, path: str, rights: int) -> None:
    if sys.platform != "linux":
        raise NotImplementedError
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        mode = os.fstat(descriptor).st_mode
        if not stat.S_ISLNK(mode):
            rights &= -1 if stat.S_ISDIR(mode) else _OF_A_FILE
            _call(_ADD_RULE, ruleset, _PATH_RULE, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)


def _create(files: int, network: int, scopes: int) -> int:
    attributes = struct.pack("=QQQ", files, network, scopes if version() >= _SCOPES_SINCE else 0)
    return _call(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0)


def _call(number: int, *arguments: object) -> int:
    if (result := int(_libc.syscall(number, *arguments))) < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
