"""The links in a note, and the files that they lead to."""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from inspan.memory.notes.parsing import Note

_HIDDEN = re.compile(r"(?<!`)(`{1,9})(?!`)[^\n]{1,2000}?\1|%%.{0,5000}?%%|<!--.{0,5000}?-->", re.DOTALL)
_LINK = re.compile(
    r"""(?xm)
      (?<!\\)\[\[ (?P<wiki>[^\[\]|\n]{1,500}?) (?:\\?\|[^\[\]\n]{0,500})? \]\]
    | (?<!\\)\]\( \ ? (?: <(?P<bracketed>[^<>\n]{1,2000})> | (?P<plain>(?>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})) )
      (?:\ +"[^"\n]{0,500}")? \ ? \)
    | ^\[[^\[\]^\n]{1,200}\]:\ (?P<defined>\S+\.md)$
    """
)
_ADDRESS = re.compile(r"[a-zA-Z][\w+.-]*:|//")


class Link(NamedTuple):
    line: int
    target: str
    """Without its `#part`."""
    wiki: bool


def links(note: Note) -> Iterator[Link]:
    """Those to other files: none in code or comments, and no web address."""
    lines = [""] * len(note.lines)
    for block in note.blocks:
        if not block.code:
            lines[block.start : block.end] = note.lines[block.start : block.end]
    prose = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), "\n".join(lines))
    line, position = 1, 0
    for match in _LINK.finditer(prose):
        line, position = line + prose.count("\n", position, match.start()), match.start()
        wiki, target = match.lastgroup == "wiki", match[match.lastgroup or 0].partition("#")[0].strip()
        if target and (wiki or not _ADDRESS.match(target)):
            yield Link(line, target if wiki else unquote(target), wiki)


class Resolver:
    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self._root = root
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_name[posixpath.basename(path).casefold()].append(path)

    def resolve(self, source: str, link: Link, *, by_name: bool = False) -> str | None:
        """The path that a link in the note `source` leads to. A wiki link names the end of a path, in any case."""
        joined = posixpath.normpath(posixpath.join(posixpath.dirname(source), link.target)).lstrip("/")
        for suffix in (".md", "") if link.wiki or by_name else ():
            tail = f"/{link.target.lstrip('/')}{suffix}".casefold()
            paths = [p for p in self._by_name.get(posixpath.basename(tail), ()) if f"/{p}".casefold().endswith(tail)]
            if paths:
                return min(paths, key=lambda path: (path.count("/"), path))
        return next((path for path in (f"{joined}.md", joined) if os.path.lexists(self._root / path)), None)
