"""Finding secrets in text, with few false alarms. Each comes with its place, so that it can be named or masked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

Span = tuple[int, int]

TOKENS = {
    "an Anthropic or OpenAI key": r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    "a GitLab token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}",
    "an AWS key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a Google key": r"AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{28}",
    "an Azure storage key": r"AccountKey=[A-Za-z0-9+/]{86}==",
    "a Slack token": r"xox[abeprs]-\d[\w-]{20,}|xapp-\d-[\w-]{20,}|hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{20,}|whsec_[A-Za-z0-9]{30,}",
    "a package registry's token": r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,}|dckr_pat_[\w-]{27}|rubygems_[a-f0-9]{48}",
    "a model provider's key": r"(?:hf_|gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{32,}",
    "a DigitalOcean token": r"do[opr]_v1_[a-f0-9]{64}",
    "a Databricks token": r"dapi[a-f0-9]{32}",
    "a SendGrid key": r"SG\.[\w-]{20,}\.[\w-]{20,}",
    "a Shopify token": r"shp(?:at|ca|pa|ss)_[a-f0-9]{32}",
    "a Vault token": r"hv[sb]\.[\w-]{24,}",
    "an age key": r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
}
"""By the prefixes that their issuers give them."""

WORD_START = r"(?:(?<![A-Za-z0-9])(?<!\w[_-])|(?<=\\[nrt])|(?<=[\d\[]m)|(?<=%[\dA-F]{2}))"
"""Also after a diff's minus, Markdown's underscore, an escape or a colour."""
TOKEN = rf"(?a){WORD_START}(?=[\w.=/+-]{{20}})(?:{'|'.join(f'({shape})' for shape in TOKENS.values())})"
BEGIN_KEY = r"-----BEGIN[A-Z0-9 ]{1,30}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----"
# Its lines may be indented, quoted or escaped, as in YAML, code or JSON.
_PRIVATE_KEY = BEGIN_KEY + r"""(?s:.{0,200}?)((?>(?:[A-Za-z0-9+/=]{32,}+(?>(?:\\[rn]|[\s"'+,]){0,40}))+))"""
_GUESSES = {
    "a password in an address": (
        r"://[^\s:/@]{0,100}:([^\s@\"'`]{8,200})@(?!localhost|127\.|[\w.-]{0,99}(?:example|\.test\b|\.invalid\b))"
    ),
    "a password or a key": (
        r"""(?ix) (?: password | passwd | passphrase | secret | token | (?:api|access|secret|private|signing)[_-]?key )
            ["']? [ \t]{0,9} (?::=|=>|[=:]) [ \t]{0,9} ["']? ([^\s"'`,()<>\[\]{}\\]{12,500}+) (?![(\[{<])"""
    ),
    "a bearer token": r"Bearer ([\w.~+/=-]{20,})",
}
_PLACEHOLDER = re.compile(r"(?i)example|placeholder|redacted|your[_-]|x{6}|0{10}|\.\.\.|^[$%]|^ENC\b|://")


@dataclass(frozen=True)
class Secret:
    kind: str
    start: int
    end: int
    certain: bool
    """False for a random value under a telling name. Tests and manuals are full of those."""


def find_secrets(text: str) -> Iterator[Secret]:
    """Those that look real. Two may overlap."""
    for token in re.finditer(TOKEN, text):
        if not _PLACEHOLDER.search(token[0]):
            yield Secret(list(TOKENS)[(token.lastindex or 0) - 1], *token.span(), certain=True)
    for key in re.finditer(_PRIVATE_KEY, text):
        yield Secret("a private key", *key.span(1), certain=True)
    for kind, pattern in _GUESSES.items():
        for guess in re.finditer(pattern, text):
            if looks_random(guess[1]) and not _PLACEHOLDER.search(guess[1]):
                yield Secret(kind, *guess.span(1), certain=False)


def looks_random(value: str) -> bool:
    """Words and names keep to one kind of character for long; random text keeps changing."""
    kinds = ["9" if it.isdigit() else "A" if it.isupper() else "a" for it in value if it.isalnum()]
    changes = sum(one != other and (one, other) != ("A", "a") for one, other in pairwise(kinds))
    return "9" in kinds and len(set(value)) >= 8 and changes >= len(value) / 4
