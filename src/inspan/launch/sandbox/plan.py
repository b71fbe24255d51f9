"""A policy as it applies to one machine: what a launcher hands its keeper. It is JSON, so paths are text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, TypeAlias, TypedDict

Access: TypeAlias = Literal["read", "write", "hidden", "scratch", "home"]
"""`scratch` is hidden, and where a mechanism can do it, replaced by an empty folder that may be written.

`home` is a CLI's own folder, each entry of which has a rule. New entries are allowed, as far as they can be without
opening the others.
"""
LONGEST_JUDGED = 2**20
WRITABLE = ("write", "home")
UNSEEN = ("hidden", "scratch")
MechanismName: TypeAlias = Literal["bubblewrap", "Landlock", "srt"]


class Plan(TypedDict):
    mechanism: MechanismName
    programs: list[str]
    rules: dict[str, Access]
    """By real path. The deepest rule holds, and what has none may be read."""
    watched: list[str]
    """Guarded names in writable folders that no rule can hold: they are missing, or they are links."""
    judged: list[str]
    """Files that no rule can hold, and that the user may well write meanwhile. They may gain nothing that could run."""
    placeholders: list[str]
    """Guarded folders that the keeper makes if they are missing."""
    fillings: dict[str, str]
    """The text of each file that such a folder must hold, by both their names."""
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
