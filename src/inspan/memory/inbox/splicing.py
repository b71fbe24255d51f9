"""Changes to a note's text that leave every other byte as it was."""

from __future__ import annotations

import re
from collections import defaultdict
from difflib import SequenceMatcher

from inspan.memory.notes import frontmatter
from inspan.memory.notes.parsing import Block, Note

_ENTRY = re.compile(r"^([^\s#-][^:\n]*):.*\n(?:(?:[ \t-].*)?\n)*", re.MULTILINE)


def lines_of(text: str) -> list[str]:
    """With their endings. `str.splitlines` would also split at form feeds and U+2028."""
    return re.findall(r".*\n|.+", text)


def append(text: str, addition: str) -> str:
    """`addition` as a paragraph of its own at the end."""
    return _insert(text, {len(lines_of(text)): [addition]})


def without(text: str, appended: str) -> str:
    """`text` less the one-line paragraph that `append` added as `appended`, if that line is still as it was."""
    if appended[0].isspace() and text.endswith(appended):
        return text.removesuffix(appended)
    line = re.escape(appended.strip())
    return re.sub(rf"(?m)^\r?\n{line}\r?\n(?=\r?$)|^{line}\r?(?:\n|\Z)", "", text, count=1)


def add(text: str, addition: str, *, headed: bool) -> str:
    """`text` with what `addition` has and it lacks. Nothing is removed.

    A section goes to the end of the section with the same heading, and anything else to the end of the note. There it
    would seem part of the note's last section, so with `headed` it brings its title as a heading.
    """
    old, new = Note.parse("", text), Note.parse("", addition)
    known = {_squeezed(old.text(block)) for block in old.blocks}
    ends = {_name(heading): (blocks or [heading])[-1].end for heading, blocks in reversed(_sections(old))}
    sections = _sections(new)
    headed = headed and (2, _squeezed(new.title).casefold()) != _name(_sections(old)[-1][0])
    places: defaultdict[int, list[str]] = defaultdict(list)
    for heading, blocks in sections:
        texts = [new.text(block) for block in blocks]
        # Only at the edges: between new blocks, a repeated line such as "Then run:" is part of what is new.
        for edge in (0, -1):
            while texts and _squeezed(texts[edge]) in known:
                texts.pop(edge)
        if _name(heading) not in ends:
            places[len(old.lines)] += [new.text(heading), *texts]
        elif len(sections) > 1:
            places[ends[_name(heading)]] += texts
        elif texts:
            places[len(old.lines)] += [f"## {new.title}", *texts] if headed and len(ends) > 1 else texts
    return with_fields(_insert(text, places), frontmatter.inside(frontmatter.split(addition)[0]))


def with_fields(text: str, entries: str) -> str:
    """`text` with those front matter entries whose names it does not have yet."""
    head, body = frontmatter.split(text)
    present = {entry[1].strip().lower() for entry in _ENTRY.finditer(frontmatter.inside(head))}
    missing = "".join(entry[0] for entry in _ENTRY.finditer(entries) if entry[1].strip().lower() not in present)
    newline = _newline(text)
    if not missing:
        return text
    if "---" not in head:
        return head + f"---\n{missing}---\n\n".replace("\n", newline) + body
    *inside, fence = lines_of(head)
    return "".join(inside) + missing.replace("\n", newline) + fence + body


def rewrite(original: str, edited: str) -> str:
    """`edited`, with each unchanged line as `original` has it: editors and web forms change line endings."""
    mark = "\ufeff" * original.startswith("\ufeff")
    old, new = lines_of(original.removeprefix(mark)), lines_of(edited.removeprefix("\ufeff"))
    bare = [[line.rstrip("\r\n") for line in side] for side in (old, new)]
    newline, pieces = _newline(original), []
    for change, i, j, k, m in SequenceMatcher(None, bare[0], bare[1]).get_opcodes():
        if change == "equal":
            pieces += old[i:j]
        elif m > k:
            pieces.append(newline.join(bare[1][k:m]) + newline)
    return (
        mark
        + "".join(piece if piece.endswith("\n") else piece + newline for piece in pieces[:-1])
        + "".join(pieces[-1:])
    )


def _sections(note: Note) -> list[tuple[Block, list[Block]]]:
    """Each heading with its blocks. The first has what follows the title, or starts the note."""
    titled = bool(note.blocks) and note.blocks[0].level == 1
    top = note.blocks[0].end if titled else note.blocks[0].start if note.blocks else len(note.lines)
    sections: list[tuple[Block, list[Block]]] = [(Block(top, top), [])]
    for block in note.blocks[titled:]:
        if block.level:
            sections.append((block, []))
        else:
            sections[-1][1].append(block)
    return sections


def _insert(text: str, places: dict[int, list[str]]) -> str:
    """Put paragraphs after the given numbers of lines."""
    lines, newline = lines_of(text), _newline(text)
    for place in sorted(places, reverse=True):
        if paragraphs := places[place]:
            at = min(place, len(lines))
            before = lines[at - 1] if at else "\n"
            gap = "\n" * (not before.endswith("\n")) + "\n" * bool(before.strip())
            after = "\n" * bool(lines[at:] and lines[at].strip())
            lines.insert(at, (gap + "\n\n".join(paragraphs) + "\n" + after).replace("\n", newline))
    return "".join(lines)


def _name(heading: Block) -> tuple[int, str]:
    return heading.level, _squeezed(heading.heading).casefold()


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _newline(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
