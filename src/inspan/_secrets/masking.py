"""The masker. A false alarm costs it only a word, so it takes more for a secret than `find_secrets` does."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from inspan._secrets.assignments import assigned, gives
from inspan._secrets.formats import in_cookies, in_formats
from inspan._secrets.shapes import BEGIN_KEY, TOKEN, WORD_START, Span, looks_random
from inspan._variables import SECRET_NAME, is_secret

MASK = "[REDACTED]"

# Each has one group, the secret. Every repeat is bounded or cannot overlap another try, so the time is linear.
_RULES = (
    # Tokens of other lengths than their issuers' of today.
    rf"""{WORD_START} ( (?:gh[pousr]_|github_pat_|[sr]k_(?:live|test)_|xox[abeprs]-|sk-|AIza)
        (?=[\w-]{{0,99}}[A-Z\d]) [\w-]{{16,}} | eyJ[\w-]{{8,2000}}+\.[\w-]{{8,9000}}+\.[\w-]{{8,}} )""",
    # Its lines may be escaped, quoted, numbered or part of a diff.
    rf"""( {BEGIN_KEY} (?s:.{{0,200}}?) [A-Za-z0-9+/=]{{16,}}+
        (?> (?: (?>(?:\\{{1,2}}[rn]|[\s\d"'+,:|→>\#-]){{1,40}}) [A-Za-z0-9+/=]{{16,}}+ )* )
        (?: (?s:.{{0,120}}?) -----END[A-Z0-9\ ]{{1,50}}----- )? )""",
    # A line of a key, cut off from its BEGIN.
    r"""(?: (?m:^)-? | (?<=[ \t→]) | (?<=\\n) ) (?=[A-Za-z0-9+/]{64}) (?=.{0,63}[g-z]) (?=.{0,63}[G-Z])
        ([A-Za-z0-9+/]{64,71}) (?= \r?(?m:$) | \\[rn] )""",
    # A port and a path, as in `host:3000/@vite`, are no password.
    r"""://[^\s:/"'\\\[]{0,200}+: (?! [$<{\[*%] [A-Za-z{(*] | \d{1,5}[/?\#] )
        ( [^\s@"`\\]{1,300}+ (?:@[^\s@/"'`\\,]{1,100}+(?=@)){0,9} ) @""",
    r"""https?:// (?![A-Za-z][a-z._-]{0,19}\d{0,4}[:@]) ([\w.~+=%-]{5,500}+) (?::[^\s@/"]{0,300}+)? @""",
    r"""(?: [Bb]earer | [Aa]uthorization\\?["']?:\ \\?["']?(?i:basic|token) ) [ ]
        (?=[\w.~+/-]{0,99}[\d=]|\S{0,99}[a-z][A-Z]) ([\w.~+/=-]{12,})""",
    r"""--[a-z-]{0,20}(?:password|secret|token|api-key)\ ["']? (?![$<{\[-]) (?=\S{0,99}\d) ([^\s"'`\\]{6,})""",
    r"""curl\ .{0,500}? (?:-u|--user)\ ["']? [^\s:"]{0,100}+: (?![$<{\[]) ([^\s"'`\\]+)""",
    r"""(?: \b(?:mysql|mariadb)\w{0,9}\ (?:.{0,200}?\ )?-p
        | (?:sshpass|(?:docker|podman)\ login)\ (?:.{0,200}?\ )?-p\ ? ) ["']? (?![$<{\[-]) ([^\s"'`\\]{4,})""",
    r"[?&](?:sig|X-Amz-Signature|X-Goog-Signature)= ([\w%+/=-]{20,})",
)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_SHORTEST_VALUE = 8
_AROUND_A_CUT = 1000
_LONGEST_LABEL = 60


def masked(text: str) -> str:
    """Mask first and cut afterwards, or cut with `start_of` and `end_of`: half a secret has no shape."""
    return _masked(text, _own_values())


def masked_json(data: Any) -> Any:
    """A copy in which every string is masked, keys too. Anything that is not JSON is left as it is."""
    own = _own_values()

    def copy(value: Any, name: object = None) -> Any:
        if isinstance(value, str):
            return MASK if isinstance(name, str) and _is_under(name, value) else _masked(value, own)
        if isinstance(value, dict):
            return dict(zip(map(copy, value), map(copy, value.values(), value), strict=True))
        return list(map(copy, value)) if isinstance(value, list | tuple) else value

    return copy(data)


def _is_under(name: str, value: str) -> bool:
    return gives(name, value) or (name.lower().endswith("cookie") and any(in_cookies(value)))


def start_of(text: str, length: int) -> str:
    """The first `length` characters, less a secret that the cut would hide from `masked`."""
    if len(text) <= length:
        return text
    return text[: min([length, *(start for start, end in _near(text, length) if start < length <= end)])]


def end_of(text: str, length: int) -> str:
    """The last `length` characters, less a secret that the cut would split or part from its name."""
    if (cut := len(text) - length) <= 0:
        return text
    return text[max([cut, *(end for start, end in _near(text, cut) if start - _LONGEST_LABEL < cut < end)]) :]


def _near(text: str, cut: int) -> Iterator[Span]:
    offset = max(0, cut - _AROUND_A_CUT)
    for start, end in _spans(text[offset : cut + _AROUND_A_CUT], _own_values()):
        yield offset + start, offset + end


def _masked(text: str, own: Iterable[str]) -> str:
    plain = _COLOUR.sub("", text)  # As `grep --color` parts a name from its value.
    parts, done = [], 0
    for start, end in sorted(_spans(plain, own)):
        if start >= done:
            parts += [plain[done:start], MASK]
        done = max(done, end)
    return "".join((*parts, plain[done:])) if parts else text


def _spans(text: str, own: Iterable[str] = ()) -> Iterator[Span]:
    if len(text) < _SHORTEST_VALUE:
        return
    yield from (token.span() for token in re.finditer(TOKEN, text))
    for rule in _compiled():
        yield from (found.span(1) for found in rule.finditer(text))
    yield from assigned(text)
    yield from in_formats(text)
    for value in own:
        if value in text:
            yield from (found.span() for found in re.finditer(re.escape(value), text))


@lru_cache(1)
def _compiled() -> list[re.Pattern[str]]:
    return [re.compile(rule, re.ASCII | re.VERBOSE) for rule in _RULES]


def _own_values() -> frozenset[str]:
    return _values_in(tuple(os.environ.items()))


@lru_cache(1)
def _values_in(variables: tuple[tuple[str, str], ...]) -> frozenset[str]:
    """The secrets in these variables, also as JSON and an address would spell them."""
    values = set()
    for name, value in variables:
        if is_secret(name, value):
            values |= {value[start:end] for start, end in _spans(value)}
            if _is_all_secret(name, value):
                values.add(value.strip())
    return frozenset(
        spelling
        for value in values
        for spelling in (value, json.dumps(value)[1:-1], quote(os.fsencode(value), safe=""), unquote(value))
        if len(value) >= _SHORTEST_VALUE and len(spelling) >= _SHORTEST_VALUE
    )


def _is_all_secret(name: str, value: str) -> bool:
    """`is_secret` errs on the side of not storing. A key's path, a desktop's name or CI's commit may be said."""
    if value.startswith(("/", "~/", "unix:")) and (os.access(value, os.F_OK) or not _is_random_word(value)):
        return False
    if not SECRET_NAME.search(name):
        return _is_random_word(value) and not value.startswith("/")
    is_setting = value.isdigit() or re.fullmatch(r"[A-Za-z_-]{,15}|[A-Za-z-]+(?:\.[A-Za-z-]+)+", value)
    return gives(name, value) or name.upper().endswith("PW") or not is_setting


def _is_random_word(value: str) -> bool:
    return bool(re.fullmatch(r"(?=.*[A-Z])(?=.*[a-z])[\w+/=.-]{20,}", value)) and looks_random(value)
