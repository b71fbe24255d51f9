"""What a file of settings could make a program run. Nothing shows who wrote a file, so it is judged by that."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PLAIN_IN_GIT = re.compile(
    r"""(?ix) (?: branch | user | color | gui | push | pull | fetch | rerere | advice | init | gc | maintenance )\..*
      | core\.(?: repositoryformatversion | filemode | bare | logallrefupdates | ignorecase | symlinks | autocrlf | eol
                | precomposeunicode | sparsecheckout\w* | untrackedcache | longpaths )
      | extensions\.(?: objectformat | refstorage ) | lfs\.repositoryformatversion | submodule\.active
      | (?: remote | submodule )\..*\.(?: url | fetch | tagopt | prune | active | gh-resolved )"""
)
_SECTION = re.compile(r'\[([\w-]+)(?: "([^"\\]*)")?\]')
_ENTRY = re.compile(r"([A-Za-z][\w-]*) = [^\\]*")
_PREFERENCES = """
    $schema model small_model theme keybinds tui username autoupdate language outputStyle effortLevel personality
    model_reasoning_effort model_verbosity service_tier notice projects feedbackSurveyState
""".split()
_SERVERS = ("mcpServers", "mcp")


def orders_in(path: Path, content: bytes) -> set[object]:
    """All that is not known to be harmless. For a file that cannot be read so, that is the whole of it."""
    if path.name == "inspan.toml":  # It loosens nothing, and can do no more than pyproject.toml.
        return set()
    with suppress(ValueError, RecursionError):
        if path.name in ("config", "config.worktree"):
            return {*_in_git(content.decode())}
        if path.suffix in (".json", ".jsonc", ".toml"):
            read = tomllib.loads if path.suffix == ".toml" else json.loads
            return {it for it in _texts(read(content.decode("utf-8-sig") or "{}")) if not _is_plain(*it)}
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


def _texts(value: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict):
        yield from (text for key, inner in value.items() for text in _texts(inner, (*keys, key)))
    elif isinstance(value, list):
        yield from (text for place, inner in enumerate(value) for text in _texts(inner, (*keys, str(place))))


def _is_plain(keys: tuple[str, ...], text: str) -> bool:
    """A preference, or a remote server's address. A brace could bring in a variable or a file."""
    is_address = len(keys) == 3 and keys[0] in _SERVERS and keys[2] in ("type", "url")
    return bool(keys) and "{" not in text and (keys[0] in _PREFERENCES or is_address)
