"""Secrets that no `NAME = VALUE` gives away: in XML, in a list of names and values, in `.netrc` and in cookies.

The text may be a string of JSON, so a quote or a line's end may be escaped, and no secret holds a part of an escape.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from inspan._secrets.assignments import gives
from inspan._secrets.shapes import Span

_QUOTE = r"""(?:\\?["'])"""
_GAP = r"(?>(?:\s|\\[nrt]){0,80})"
_BREAK = r"(?>(?:\s|\\[nrt]){1,80})"
_TAB = r"(?:\t|\\t)"
_WORD = r"""[^\s"\\]{1,300}+"""
_NAME = r"(?P<name>[\w.:-]{3,100}+)"
_CONTENT = rf"""{_GAP} (?:<!\[CDATA\[)? (?P<value>[^<"\\\n\r]{{1,500}}?) (?:\]\]>)? {_GAP} </"""

# Each rule starts with plain text, which is quick to search for.
_NAMED = (
    rf"< {_NAME} (?:\s[^<>]{{0,200}}+)? > {_CONTENT} (?P=name)",
    rf"<(?:name|key)> {_NAME} </(?:name|key)> {_GAP} <(?:value|string)> {_CONTENT}",
    rf"(?:name|key)= {_QUOTE} {_NAME} {_QUOTE} {_GAP} > {_CONTENT}",
    rf"""(?:name|Name|key|Key) {_QUOTE}? [=:]\ ? {_QUOTE} {_NAME} {_QUOTE} ,? {_GAP}
        {_QUOTE}? [Vv]alue {_QUOTE}? [=:]\ ? {_QUOTE} (?P<value>[^"'\\\n]{{1,500}}+) {_QUOTE}""",
    rf"""name:\  {_NAME} {_BREAK} value:\  {_QUOTE}? (?P<value>[^\s"'\\]{{1,500}}+)""",
    rf"""(?: machine {_BREAK} {_WORD} | default (?={_BREAK}login) )
        (?: {_BREAK} (?:login|account|port) {_BREAK} {_WORD} ){{0,3}}
        {_BREAK} (?P<name>password) {_BREAK} (?:\\?")? (?P<value> (?<=")[^"\\\n]{{1,300}}+ | {_WORD} )
        (?= \\?" | [ \t]{{0,80}}+ (?: $ | [\r\n] | \\[rn] | (?:login|machine|account)\b ) )""",
)
_COOKIES = rf"""(?: (?:cookie|Cookie|COOKIE) {_QUOTE}? (?::|\ ?=) | --cookie | curl\ (?:.{{0,500}}?\ )?-b )
    \ ?\[? {_QUOTE}? ( [\w.-]{{1,100}}+ = (?> (?: [^"'\\\n] | (?<==)\\?"[^\s"\\]{{1,4000}}+\\?" ){{1,8000}} ) )"""
_COOKIE = r"""(?:^|;\ ?) (?!(?i:path|domain|expires)=) [\w.-]{1,100}+ = (?:\\?")? ([^\s;"\\`]+)"""
_IN_A_JAR = rf"""(?:TRUE|FALSE) {_TAB} \d{{1,20}} {_TAB} [\w.-]{{1,100}} {_TAB} ([^\s"\\]+)"""
_SESSION = r"(?![$<{\[])(?=.{0,99}(?:\d|[a-z][A-Z])).{10}"
"""Unlike a preference, such as `theme=dark`."""


def in_formats(text: str) -> Iterator[Span]:
    for rule in _NAMED:
        yield from (it.span("value") for it in re.finditer(rule, text, re.VERBOSE) if gives(it["name"], it["value"]))
    for header in re.finditer(_COOKIES, text, re.VERBOSE):
        yield from ((header.start(1) + start, header.start(1) + end) for start, end in in_cookies(header[1]))
    yield from (it.span(1) for it in re.finditer(_IN_A_JAR, text, re.VERBOSE) if re.match(_SESSION, it[1]))


def in_cookies(pairs: str) -> Iterator[Span]:
    return (it.span(1) for it in re.finditer(_COOKIE, pairs, re.VERBOSE) if re.match(_SESSION, it[1]))
