"""What a person says of a run's sandbox: whether it is on, and what is let through."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from inspan.core.model.errors import BadCall

LISTS = ("allow_write", "allow_read", "env", "allow_host")
NONE = "none"
"""In a list, it takes back all that came before it."""

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_HOST = re.compile(r"(\*\.)?[\w-]+(\.[\w-]+)*(:(?P<port>[1-9]\d{0,4}))?", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Allowances:
    """The sandbox's flags. Given to a stored run, each list adds to what it has."""

    sandbox: bool | None = None
    """True confines every worker, and False none. At first, only agents are, and the commands that run their work."""
    allow_write: Sequence[str | os.PathLike[str]] = ()
    allow_read: Sequence[str | os.PathLike[str]] = ()
    env: Sequence[str] = ()
    allow_host: Sequence[str] = ()
    confine_commands: bool = False
    """Some command is not the person's own, so all are confined, whoever the worker is."""

    @property
    def confines(self) -> Literal["agents", "all", "none"]:
        """A list of hosts would mean nothing to a worker that is left outside."""
        return "none" if self.sandbox is False else "all" if self.sandbox or self.allow_host else "agents"


def loosens(before: Allowances, after: Allowances) -> bool:
    order = ("none", "agents", "all")
    return (
        order.index(after.confines) < order.index(before.confines)
        or after.confine_commands < before.confine_commands
        or any({*getattr(after, name)} - {*getattr(before, name)} for name in ("allow_write", "allow_read", "env"))
        or (bool(before.allow_host) and not (after.allow_host and {*after.allow_host} <= {*before.allow_host}))
    )


def in_words(sandbox: Mapping[str, Any]) -> str:
    """The `sandbox` of a status, for a person."""
    state = {"agents": "on for agents", "all": "on for every worker", "none": "off"}[sandbox["confines"]]
    if sandbox["commands"] and sandbox["confines"] != "all":
        state += ", and on for every command"
    flags = [f"--{name.replace('_', '-')} {shlex.quote(word)}" for name in LISTS for word in sandbox[name]]
    return "; ".join(filter(None, (f"the sandbox is {state}", " ".join(flags))))


def lists_of(given: Allowances) -> dict[str, list[str]]:
    """Checked, and with paths that mean the same from anywhere."""
    readers: tuple[Callable[[str], str], ...] = (_path, _path, _variable, _host)
    lists = {}
    for name, read in zip(LISTS, readers, strict=True):
        words = getattr(given, name)
        words = [words] if isinstance(words, str | os.PathLike) else words
        lists[name] = [NONE if str(word).lower() == NONE else read(os.fspath(word)) for word in words]
    return lists


def combined(stored: Allowances, given: Allowances) -> dict[str, Any]:
    """The fields of `stored`, once `given` is applied."""
    sandbox = stored.sandbox if given.sandbox is None else given.sandbox
    if not isinstance(sandbox, bool | None):
        raise BadCall(f"sandbox must be True, False or None, not {sandbox!r:.80}")
    added = lists_of(given)
    if sandbox is False and _after_none(added["allow_host"]):
        raise BadCall("--allow-host limits only what is confined, and the sandbox is off; add --sandbox")
    for path in _after_none(added["allow_write"]):
        if not os.path.lexists(path):
            raise BadCall(f"--allow-write {path}: there is no such file or folder; create it, or name the one above")
    return {
        "sandbox": sandbox,
        "confine_commands": given.confine_commands or (stored.confine_commands and given.sandbox is not False),
        **{name: _after_none([*getattr(stored, name), *added[name]]) for name in LISTS},
    }


def _after_none(words: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for word in words:
        kept = [] if word == NONE else [*kept, word]
    return list(dict.fromkeys(kept))


def _path(word: str) -> str:
    if not word or "\0" in word:
        raise BadCall(f"--allow-write and --allow-read take a path, not {word!r:.80}")
    return os.path.realpath(os.path.expanduser(word))  # noqa: PTH111 (Path's raises for an unknown user)


def _variable(word: str) -> str:
    if not _VARIABLE.fullmatch(word):  # What follows a = may be a secret, so it is not repeated.
        name = word.partition("=")[0]
        raise BadCall(f"--env takes only a variable's name, as in --env NPM_TOKEN; export {name!r:.80}, and name it")
    return word


def _host(word: str) -> str:
    if not (host := _HOST.fullmatch(word)) or int(host["port"] or 0) >= 2**16:
        raise BadCall("--allow-host takes one host and no URL, as in pypi.org, '*.example.com' or localhost:8080")
    return word.lower()
