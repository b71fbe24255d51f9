"""A policy as it applies to one machine: what a launcher hands its keeper. It is JSON, so paths are text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, TypeAlias, TypedDict

Access: TypeAlias = Literal["read", "write", "hidden", "scratch", "home"]
"""`scratch` is hidden, and where a mechanism can do it, replaced by an empty folder that may be written.

`home` is a CLI's own folder, each entry of which has a rule. New entries are allowed, as far as they can be without
opening the others.
"""


class Plan(TypedDict):
    bwrap: str | None
    """The program. None means Landlock."""
    rules: dict[str, Access]
    """By real path. The deepest rule holds, and what has none may be read."""
    watched: list[str]
    """Guarded names in writable folders that no rule can hold: they are missing, or they are links."""
    placeholders: list[str]
    """Guarded folders that the keeper makes if they are missing."""
    cache: str
    warnings: list[str]
    hosts: list[str] | None
    upstream: dict[str, str]
    """The user's own proxies, by scheme, and under `no` the hosts that need none."""


class Unconfinable(Exception):
    """The policy cannot be held on this machine."""

    def __init__(self, reason: str, fix: str | None = None) -> None:
        super().__init__(reason)
        self.fix = fix


def access_of(path: str, rules: Mapping[str, Access]) -> Access:
    while path and path not in rules:
        path = path.rpartition("/")[0]
    return rules.get(path or "/", "read")


def parents(path: str) -> Iterator[str]:
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path
