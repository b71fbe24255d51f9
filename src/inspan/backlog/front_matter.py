"""The block between `---` lines at the top of a task's file.

It comes with a clone, so it may set no more than a project's settings may.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePath
from typing import Any

from inspan._flag_values import AGENT_CLIS, seconds_in
from inspan.backlog.tasks import Fields
from inspan.lane.spec import REACH

MAX_CHARS = 20_000
_MAX_BRACKETS = 200
_OPENING = re.compile(r"---[ \t]*\n")
_BLOCK = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_SPELLINGS = {"reviewer": "reviewers"}
_LISTS = ("after", "copy", "reviewers")
_LIMITS = ("rounds", "repairs")


def split(text: str) -> tuple[dict[str, Any], str]:
    """The values, by the names of `Lane`'s fields, and the text below them. Raises `ValueError`."""
    if not (block := _BLOCK.match(text)):
        if _OPENING.match(text):
            raise ValueError("its front matter has no end; put a line of --- below it")
        return {}, text
    values = {}
    for key, words in _entries(block[1]):
        name = key.lower().replace("-", "_")
        name = _SPELLINGS.get(name, name)
        if name not in _READERS:
            nearest = get_close_matches(name[:80], _READERS, 1, cutoff=0)[0].replace("_", "-")
            raise ValueError(f"a task cannot set `{key:.80}`; the nearest that it can set is `{nearest}`")
        if name in values:
            raise ValueError(f"`{key}` is set twice; keep one")
        if isinstance(words, list) and name not in _LISTS:
            raise ValueError(f"`{key}` takes one value, not a list; if its text begins with [, put it in quotes")
        try:
            read = [_READERS[name](word) for word in ([words] if isinstance(words, str) else words) if word]
        except ValueError as error:
            raise ValueError(f"`{key}`: {error}") from None
        if read:
            values[name] = read if name in _LISTS else read[0]
    return values, text[block.end() :].strip()


@dataclass(frozen=True)
class Ceilings:
    shared: Fields
    chosen: Collection[str]
    """Those of the fields that the user has set. A task may raise a limit that is only the default."""
    worker: str | None

    def applied(self, own: dict[str, Any], warn: Callable[[str], None]) -> dict[str, Any]:
        """Less what goes beyond the user's own value. Raises `ValueError` where no such value can stand in."""
        shared, own = self.shared, dict(own)
        if REACH.index(own.get("until", "commit")) > REACH.index(shared["until"]):
            warn(f"`until: {own.pop('until')}` is not used, as a task cannot go beyond --until {shared['until']}")
        for name in _LIMITS:
            if name in self.chosen and own.get(name, 0) > shared[name]:
                warn(f"`{name}: {own.pop(name)}` is not used, as a task cannot go beyond --{name} {shared[name]}")
        # Its `until` is fixed now, so that a later `lane allow` of the whole backlog does not merge it there either.
        if own.get("base", shared["base"]) != shared["base"] and own.setdefault("until", shared["until"]) == "merge":
            raise ValueError("a task cannot choose a branch to merge into; drop `base`, or add `until: commit`")
        users = (self.worker, shared["builder"], *shared["reviewers"])
        for worker in (own.get("builder"), *own.get("reviewers", ())):
            if worker and worker not in users and not AGENT_CLIS.fullmatch(worker):
                raise ValueError(
                    f"a task can name the five agent CLIs and the workers of the command line, not {worker!r:.200}"
                )
        return own


def _entries(block: str) -> list[tuple[str, str | list[str]]]:
    """As they were written: to YAML's types, the task `1.10` would be 1.1, and the command `true` no text."""
    from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
    from ruamel.yaml.error import YAMLError

    def text_of(node: Any) -> str:
        if not isinstance(node, ScalarNode) or block[node.start_mark.index :].startswith(("!", "&")):
            raise ValueError(f"line {node.start_mark.line + 2} is not `key: value`; put the value in quotes")
        return "" if node.value in ("null", "~") and not node.style else str(node.value).strip()

    if len(block) > MAX_CHARS:
        raise ValueError(f"its front matter is over {MAX_CHARS:,} characters; move some into the text")
    if block.count("[") + block.count("{") > _MAX_BRACKETS:  # Deep nesting takes the parser many seconds.
        raise ValueError(f"its front matter has too many brackets, over {_MAX_BRACKETS}; put long commands in a script")
    try:
        top = YAML(typ="base", pure=True).compose(block)
    except (YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it cannot be read")
        where = f"line {mark.line + 2}" if mark else "its front matter"
        raise ValueError(f"{where} is not YAML: {problem}; a value with : or # in it needs quotes") from None
    if not isinstance(top, MappingNode | None):
        raise ValueError("its front matter must be lines of `key: value`")
    return [
        (text_of(key), list(map(text_of, value.value)) if isinstance(value, SequenceNode) else text_of(value))
        for key, value in (top.value if top else ())
    ]


def _count(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", word):
        raise ValueError(f"{word!r:.80} is not a whole number")
    return int(word)


def _switch(word: str) -> bool:
    return _one_of("true", "false", "yes", "no")(word) in ("true", "yes")


def _one_of(*choices: str) -> Callable[[str], str]:
    def read(word: str) -> str:
        if word.lower() not in choices:
            raise ValueError(f"{word!r:.80} is not one of {', '.join(choices)}")
        return word.lower()

    return read


def _inside(word: str) -> str:
    path = PurePath(os.path.normpath(word))
    if path.is_absolute() or word.startswith("~") or {"..", ".git"} & {*path.parts} or not path.parts:
        raise ValueError(f"{word!r:.200} must be a path from the repository's top, inside it and outside .git")
    return str(path)


_READERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("after", "title", "verify", "setup", "base", "builder", "reviewers"), str),
    **dict.fromkeys(_LIMITS, _count),
    **dict.fromkeys(("approve", "part_of", "github"), _switch),
    **dict.fromkeys(("timeout", "checks_timeout"), seconds_in),
    "until": _one_of(*REACH),
    "copy": _inside,
}
