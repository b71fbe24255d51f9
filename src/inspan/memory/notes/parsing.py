"""A note as blocks and heading-sized chunks, with their line numbers.

This scans lines itself: a CommonMark parser alone would take longer than the whole first index may.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from inspan.memory.layout import read_note, with_line_feeds
from inspan.memory.notes import frontmatter
from inspan.memory.notes.frontmatter import as_list, as_text

CHUNK_CHARS = 1000
NOT_UTF_8 = "an encoding other than UTF-8; save it as that"

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(=+|-{2,})")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_CODE_OR_TAG = re.compile(r"`[^`\n]*`|(?<!\S)#([\w/-]+)")


class Block(NamedTuple):
    """A heading, a fenced piece of code, or lines with no empty one between them: `lines[start:end]`."""

    start: int
    end: int
    level: int = 0
    """1 to 6 for a heading."""
    heading: str = ""
    code: bool = False


class Chunk(NamedTuple):
    heading: str
    line_start: int
    line_end: int
    text: str


@dataclass(frozen=True)
class Note:
    path: str
    fields: dict[str, Any]
    lines: list[str]
    """Of the whole file, without their endings."""
    blocks: list[Block]
    warning: str | None

    @classmethod
    def parse(cls, path: str, text: str) -> Note:
        head, _ = frontmatter.split(text)
        try:
            fields, warning = frontmatter.fields(head), None
        except frontmatter.BadFrontMatter as error:
            fields, warning = {}, f"bad front matter: {error}"
        if "---" not in head and frontmatter.OPENING.match(text):
            warning = "bad front matter: it has no closing `---`"
        lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
        first = head.count("\n") + head.endswith(("-", "."))
        return cls(path, fields, lines, list(_blocks(lines, first)), warning)

    @classmethod
    def read(cls, root: Path, path: str) -> Note:
        """A file in another encoding is read as far as it goes, and has a warning."""
        data = read_note(root / path)
        text = data.decode(errors="replace")
        note = cls.parse(path, with_line_feeds(text))
        return note if text.encode() == data and "\0" not in text else replace(note, warning=NOT_UTF_8)

    @property
    def title(self) -> str:
        heading = next((block.heading for block in self.blocks if block.level == 1), "")
        name = self.path.rpartition("/")[2].removesuffix(".md")
        return self.field("title") or heading or self.field("decision_title") or name

    @property
    def body(self) -> str:
        return "\n".join(self.lines[self.blocks[0].start : self.blocks[-1].end]) if self.blocks else ""

    @property
    def tags(self) -> list[str]:
        """From the front matter, and `#inline` ones."""
        prose = (self.text(block) for block in self.blocks if not block.code)
        inline = (tag for text in prose for tag in _CODE_OR_TAG.findall(text) if tag and not tag.isdigit())
        return list(dict.fromkeys([*(tag.lstrip("#") for tag in self.items("tags", "tag")), *inline]))

    def field(self, name: str) -> str:
        return as_text(self.fields.get(name))

    def items(self, *names: str) -> list[str]:
        return [item for name in names for item in as_list(self.fields.get(name))]

    def text(self, block: Block) -> str:
        return "\n".join(self.lines[block.start : block.end])

    def chunks(self) -> Iterator[Chunk]:
        """Each section, in pieces of about `CHUNK_CHARS` where it is longer. A heading stays with what follows it."""
        heading, start, end, size, has_text = "", 0, 0, 0, False
        for block in self._small_blocks():
            length = sum(map(len, self.lines[block.start : block.end])) + 1
            if has_text and (block.level or size + length > CHUNK_CHARS):
                yield Chunk(heading, start + 1, end, "\n".join(self.lines[start:end]))
                size = 0
            heading = block.heading or heading
            start = start if size else block.start
            end, size = block.end, size + length
            has_text = not block.level or size > CHUNK_CHARS
        if size or (end := len("\n".join(self.lines).rstrip().split("\n"))) > 1:
            yield Chunk(heading, start + 1, end, "\n".join(self.lines[start:end]))

    def _small_blocks(self) -> Iterator[Block]:
        for block in self.blocks:
            start, size = block.start, 0
            for number in range(block.start, block.end - 1):
                size += len(self.lines[number])
                if size > CHUNK_CHARS and not block.level:
                    yield Block(start, number + 1)
                    start, size = number + 1, 0
            yield block if start == block.start else Block(start, block.end)


def _blocks(lines: list[str], first: int) -> Iterator[Block]:
    start: int | None = None
    fence = ""
    for number in range(first, len(lines)):
        line = lines[number].rstrip()
        if fence and start is not None:
            if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
                yield Block(start, number + 1, code=True)
                start, fence = None, ""
            continue
        if start == number - 1 and _UNDERLINE.fullmatch(line):
            yield Block(number - 1, number + 1, 1 if "=" in line else 2, lines[number - 1].strip())
            start = None
            continue
        heading, opening = _HEADING.match(line), _FENCE.match(line)
        if start is not None and (heading or opening or not line):
            yield Block(start, number)
            start = None
        if heading:
            words, _, last = heading[2].rpartition(" ")
            yield Block(number, number + 1, len(heading[1]), heading[2] if last.strip("#") else words.strip())
        elif line and start is None:
            start, fence = number, opening[1] if opening else ""
    if start is not None:
        yield Block(start, len(lines) - (not lines[-1]), code=bool(fence))
