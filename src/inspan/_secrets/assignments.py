"""Values that only their name gives away, as in `DB_PASSWORD: hunter`. Code and prose use the same names."""

from __future__ import annotations

import re
from collections.abc import Iterator

from inspan._secrets.shapes import Span, looks_random

_LABEL = r"(?i:pass(?:w(?:or)?d|phrase)?|pwd|secret|token|key(?:_base)?)"
_NAME = re.compile(
    r"""(?ix) (?: (?P<password> passw(?:or)?d | passphrase | (?<=[_.-])(?:pass|pwd) | (?-i:Pwd) ) | secret | token
        | (?:api|access|secret|private|account|encryption|signing|master)[_.-]?key(?:_base)?
        | (?P<vague>(?-i:_KEY)) )\Z"""
)
_LABELLED = re.compile(
    rf"""(?x) {_LABEL} (?P<link> (?:\\?["'`]\]?|\*\*)? (?::[ ]str)? [ \t]{{0,30}}+ (?::=|=>|=(?!=)|:(?!:))
        (?:\*\*(?=[ \t]))? [ \t]{{0,30}}+ )"""
)
_VALUE = re.compile(
    r"""(?x) "((?>(?:[^"\\\n]|\\.){1,2000}))" | '([^'"\n]{1,2000}+)' | `(?!\s)([^`"\n]{1,2000}+)`
      | \\"([^"\\\n]{1,2000}+)\\" | (?P<bare> (?> (?: (?![;&,][A-Za-z_]{3,30}=) [^\s"'`\\] ){1,2000} ) )"""
)
_REFERENCE = re.compile(
    r"""(?x) \$[{(] | \$(?:[A-Z_\d]+|[a-z_]+)(?![\w$]) | \{[{\w.]*(?:[}\[( ]|$) | <[\w -]+(?:>|$) | %[s(] | %\w+%
      | \#\{ | \[REDACTED | \W+$ | [A-Z]+(?:_[A-Z\d]+)+$ | (?:~|\.\.?)?/[a-z._-]+(?:/[\w.-]+)+$ | \w+://
      | (?i: your[_ -] | x+$ | (?:true|false|null|none|nil|undefined|string|bool(?:ean)?|bytes|number|required|optional
          |password|passwd|pass|secret|token|value|write|read)$ )"""
)
"""It names a secret, or its type, without giving it."""
_EXPRESSION = re.compile(r"[&*!(\[{]*[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]|[(\[<|]).*|[(\[{].*")
_SHORTEST = 4


def assigned(text: str) -> Iterator[Span]:
    done = 0
    for label in _LABELLED.finditer(text):
        name = text[max(0, label.start() - 20) : label.start("link")]
        if label.start() < done or not _NAME.search(name) or not (found := _VALUE.match(text, label.end())):
            continue
        start, value = found.start(found.lastindex or 0), found[found.lastindex or 0]
        if found["bare"]:
            value = value.rstrip(".,;:)]}")
            after = text[start + len(value) : start + len(value) + 2]
            is_secret = _gives_unquoted(name, label["link"], value, after)
        else:
            is_secret = gives(name, value)
        if is_secret:
            yield start, (done := start + len(value))


def gives(name: str, literal: str) -> bool:
    """Whether a string under that name is a secret. People make up passwords; the rest come from a generator."""
    kind = _NAME.search(name[-40:])
    if not kind or len(literal) < _SHORTEST or _REFERENCE.match(literal):
        return False
    if kind["password"]:
        return not literal.startswith(" ")
    if literal.isdigit() or " " in literal:
        return False
    if kind["vague"]:
        return len(literal) >= 16 and looks_random(literal)
    is_word = not re.search(r"\d", literal) and len(literal) < 20
    return len(literal) >= 8 and not (is_word and kind[0].lower() == "token" and not kind[0].isupper())


def _gives_unquoted(name: str, link: str, value: str, after: str) -> bool:
    if '"' in link or not gives(name, value):  # After a quoted name, it is a number of JSON or a variable of code.
        return False
    is_variable = name[-3:].isupper()
    if is_variable and link == "=":
        return looks_random(value) or not re.match(r"[a-z_.]+[(\[]", value)
    if _EXPRESSION.fullmatch(value):
        return looks_random(value) and not re.search(r"[a-z]{3}[.(\[]", value)
    if re.search(r"[^A-Za-z_-]", value):
        return True
    # A plain word: a setting's value ends its line, while prose goes on and code has a comma or a bracket.
    if "_" in value or re.match(r"[,):]|;(?!\w)", after) or re.fullmatch(r"[a-z]*(?:[A-Z][a-z]{2,})+", value):
        return False
    return link == "=" or (link.strip("*` \t") == ":" and (is_variable or after[:1] in "\r\n" or after == "\\n"))
