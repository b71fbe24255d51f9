"""A note's body as the tree that schemas speak of."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_TYPES = {
    "bullet_list": "bullet-list",
    "ordered_list": "ordered-list",
    "list_item": "item",
    "fence": "code",
    "code_block": "code",
    "blockquote": "quote",
    "table": "table",
    "hr": "rule",
}


@dataclass
class Part:
    """The document, a section, a block or a list item."""

    type: str
    text: str = ""
    """Its own plain text: for a section, the heading."""
    lang: str = ""
    level: int = 0
    sections: list[Part] = field(default_factory=list)
    blocks: list[Part] = field(default_factory=list)
    items: list[Part] = field(default_factory=list)

    def below(self) -> Iterator[Part]:
        for child in (*self.blocks, *self.items, *self.sections):
            yield child
            yield from child.below()

    def depth(self) -> int:
        return max((1 + section.depth() for section in self.sections), default=0)


def outline(body: str) -> Part:
    path = [Part("document")]
    for node in SyntaxTreeNode(_PARSER.parse(body)).children:
        if node.type != "heading":
            path[-1].blocks.append(_block(node))
            continue
        section = Part("section", _plain(node), level=int(node.tag[1]))
        while path[-1].level >= section.level:
            path.pop()
        path[-1].sections.append(section)
        path.append(section)
    return path[0]


def _block(node: SyntaxTreeNode) -> Part:
    kind = _TYPES.get(node.type, "paragraph")
    if kind == "code":
        return Part(kind, node.content.removesuffix("\n"), lang=node.info.strip().partition(" ")[0])
    if kind in ("paragraph", "table", "rule"):
        return Part(kind, _plain(node))
    children = [_block(child) for child in node.children]
    if kind == "item" and children and children[0].type == "paragraph":
        return Part(kind, children[0].text, blocks=children[1:])
    return Part(kind, items=children) if kind.endswith("list") else Part(kind, blocks=children)


def _plain(node: SyntaxTreeNode) -> str:
    spaces = ("softbreak", "hardbreak", "td", "th")
    pieces = (" " if n.type in spaces else n.content if n.type in ("text", "code_inline") else "" for n in node.walk())
    return "".join(pieces).strip()
