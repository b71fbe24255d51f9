"""What a file of settings could make a program run. Nothing shows who wrote a file, so it is judged by that."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PLAIN_IN_GIT = re.compile(
    r"""(?ix) (?: user | color | push | rerere | advice )\..* | pull\.(?: rebase | ff ) | fetch\.prune | gc\.auto
      | branch\..*\.(?: remote | pushremote | merge | rebase | description | \w+-merge-base | github-pr-[\w-]+ )
      | core\.(?: repositoryformatversion | filemode | bare | logallrefupdates | ignorecase | symlinks | autocrlf | eol
                | precomposeunicode | sparsecheckout\w* | untrackedcache | longpaths )
      | extensions\.(?: objectformat | refstorage ) | submodule\.active
      | lfs\.(?: repositoryformatversion | .*\.access | .*\.locksverify )
      | (?: remote | submodule )\..*\.(?: url | fetch | tagopt | prune | active | gh-resolved )"""
)
_SECTION = re.compile(r'\[([\w-]+)(?: "([^"\\]*)")?\]')
_ENTRY = re.compile(r"([A-Za-z][\w-]*) = [^\\]*")
_PREFERENCES = """
    $schema model small_model theme keybinds tui username autoupdate language outputStyle effortLevel personality
    model_reasoning_effort model_verbosity service_tier notice projects feedbackSurveyState
""".split()
_SERVERS = ("mcpServers", "mcp")
_RUNS = re.compile(r"(?i)lsp|formatter|mcp|hook|plugin|command|permission|experimental|features")
"""A mere switch under such a key can start a program."""


def orders_in(path: Path, content: bytes) -> set[object]:
    """All that is not known to be harmless. For a file that cannot be read so, that is the whole of it."""
    if path.name == "inspan.toml":  # It loosens nothing, and can do no more than pyproject.toml.
        return set()
    with suppress(ValueError, RecursionError):
        if path.name in ("config", "config.worktree"):
            return {*_in_git(content.decode())}
        if path.suffix in (".json", ".jsonc", ".toml"):
            read = tomllib.loads if path.suffix == ".toml" else json.loads
            return {it for it in _leaves(read(content.decode("utf-8-sig") or "{}")) if not _is_plain(*it)}
    return {content}


def _in_git(config: str) -> Iterator[tuple[str, str]]:
    """It knows only the lines that git itself writes."""
    section = ""
    for line in filter(None, (it.strip(" \t\r") for it in config.split("\n"))):
        if header := _SECTION.fullmatch(line):
            section = ".".join(filter(None, header.groups()))
        elif line.startswith("["):
            section = line
            yield "", line
        elif not ((entry := _ENTRY.fullmatch(line)) and _PLAIN_IN_GIT.fullmatch(f"{section}.{entry[1]}")):
            yield section, line


def _leaves(value: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    if not isinstance(value, dict | list):
        yield keys, value
    elif not value:
        yield keys, None
    else:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*keys, str(key)))


def _is_plain(keys: tuple[str, ...], value: object) -> bool:
    """A preference, or a remote server's address."""
    if "{" in str(value):  # It could bring in a variable or a file.
        return False
    if keys and keys[0] in _SERVERS:
        return len(keys) == 1 or keys[2:] in (("type",), ("url",), ("enabled",))
    if keys and keys[0] in _PREFERENCES:
        return not any(map(_RUNS.fullmatch, keys))
    return not isinstance(value, str) and not any(map(_RUNS.search, keys))
