"""Templates. Every value is escaped, and only `diffs` and `markdown` make HTML of one."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from inspan.web import audits, board, diffs, markdown, words
from inspan.web.files import MAX_LISTED, PREVIEW_BYTES

STATIC = Path(__file__).with_name("static")
STYLESHEETS = ("base.css", "parts.css", "pages.css", "timeline.css", "board.css")

_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def _visible(value: object) -> object:
    """Spells out control characters. Some reorder text, so that a diff would read as what it is not."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return _UNSEEN.sub(lambda match: match[0].encode("unicode_escape").decode(), value)


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=_visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {**words.FILTERS, "cards": board.cards, "columns": board.columns}
_templates.filters["coloured"] = lambda diff: diffs.as_html(str(_visible(diff)))
_templates.filters["markdown"] = lambda text: markdown.as_html(str(_visible(text)))
_templates.tests["diff"] = diffs.is_diff
_templates.globals["audit_view"] = audits.view
_templates.globals |= {"stylesheets": STYLESHEETS, "max_listed": MAX_LISTED, "preview_bytes": PREVIEW_BYTES}


def render(template: str, **context: Any) -> bytes:
    return _templates.get_template(template).render(context).encode(errors="backslashreplace")


def page(request: Request, template: str, code: int = 200, **context: Any) -> HTMLResponse:
    links = {"url": partial(url, request), "here": partial(_here, request)}
    return HTMLResponse(render(template, query=request.query_params, **links, **context), code)


def refusal(code: int, message: str) -> HTMLResponse:
    """For a request that is not let in, and so can load no stylesheet."""
    return HTMLResponse(render("refusal.html", message=message), code)


def url(request: Request, *parts: str, **query: object) -> str:
    """An address of this page, with the token. A query value of None is left out."""
    return _address("/" + "/".join(quote(part, safe="") for part in parts), request, query)


def _here(request: Request, **changes: object) -> str:
    return _address("", request, {**request.query_params, "news": None, **changes})


def _address(path: str, request: Request, query: dict[str, object]) -> str:
    fields = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(fields | {'token': request.query_params['token']}, errors='surrogateescape')}"
