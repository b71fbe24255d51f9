"""Markdown that a worker wrote, as HTML that loads nothing, runs nothing, and hides none of its words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from markupsafe import Markup

from inspan.web import diffs

# Past these, rendering takes seconds: the parser backtracks at each bracket, and fills up a table's short rows.
_MAX_BRACKETS = 3000
_MAX_CELLS = 30_000
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "code_block"}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://", url, re.IGNORECASE))


def as_html(text: str) -> Markup | None:
    """None if it has no markup: a log, a poem or a diff reads better with its own spacing."""
    lines = text.split("\n")
    if text.count("[") > _MAX_BRACKETS or len(lines) * max(line.count("|") for line in lines) > _MAX_CELLS:
        return None
    tokens = _parser.parse(text)
    every = [it for token in tokens for it in (token, *(token.children or ()))]
    if all(token.type in _PLAIN for token in every) or [token.type for token in every] == ["diff"]:
        return None
    for token in every:
        token.attrs.pop("style", None)  # The page's policy allows none.
        if token.type == "link_open":
            token.attrs |= {"title": token.attrs["href"], "target": "_blank", "rel": "noreferrer"}
        elif token.type == "bullet_list_open" and token.markup == "+":  # It may be a diff's added line.
            token.attrs["class"] = "plus"
        elif token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"  # The page has its own h1.
    return Markup(_parser.renderer.render(tokens, _parser.options, {}))


def _bare_diff(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A diff with no fence around it. Its removed lines are no bullets, and the bullets after it no removed lines."""
    if state.level or not (lines := diffs.lines_at(state.src, state.bMarks[start])):
        return False
    if not silent:
        state.line = min(start + lines, end)
        state.push("diff", "code", 0).content = state.getLines(start, state.line, 0, True)
    return True


def _fence(renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    code = tokens[at].content
    if diffs.is_diff(code):
        return diffs.as_html(code)
    return Markup('<pre tabindex="0">\n{}</pre>').format(code)


# A reference's definition would be hidden, and an entity can spell a character that reorders text.
_parser = _Parser("js-default", {"breaks": True}).disable(["image", "reference", "entity"])
_parser.block.ruler.before("table", "diff", _bare_diff, {"alt": ["paragraph"]})
_parser.add_render_rule("fence", _fence)
_parser.add_render_rule("diff", _fence)
