"""Common secrets, masked before text goes to a worker or into a note. A safety net: it knows only these shapes."""

from __future__ import annotations

import re

MASK = "[REDACTED]"

_TOKENS = re.compile(
    r"""(?x)
      -----BEGIN[A-Z\ ]{1,30}PRIVATE\ KEY(?:\ BLOCK)?-----
        (?: [^-]{0,20000}+(?:-(?!----)[^-]{0,20000}+){0,9}-----END[A-Z\ ]{1,50}----- | (?:(?:\s|\\n)*+[\w+/=]{16,})* )
    | (?: (?<![A-Za-z0-9_-]) | (?<=\\n) ) (?:
        sk-(?:ant|proj|svcacct)-[\w-]{16,} | sk-(?=[\w-]{0,99}[A-Z0-9])[\w-]{20,} | [sr]k_(?:live|test)_\w{16,}
      | gh[pousr]_\w{20,} | github_pat_\w{20,} | glpat-[\w-]{20,} | npm_[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
      | hf_[A-Za-z0-9]{30,} | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,} | ya29\.[\w.-]{20,}
      | gsk_[A-Za-z0-9]{30,} | xai-[A-Za-z0-9]{30,} | xapp-\d-[\w-]{20,} | do[opr]_v1_[a-f0-9]{30,}
      | whsec_\w{20,} | SG\.[\w-]{20,}\.[\w-]{20,} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}
    )
    | (?m:^(?=[^\n]{0,63}[g-z])(?=[^\n]{0,63}[G-Z])[A-Za-z0-9+/]{64,70}$)  # A line of a key, cut off from its BEGIN.
    | (?<=hooks\.slack\.com/services/)[\w/]{20,}
    """,
    re.ASCII,
)
_AFTER_A_LABEL = (
    re.compile(r"(://[^\s:/@]{0,100}:)(?![$<{\[])[^\s/]{1,200}(?=@)"),
    re.compile(
        r"([Bb]earer |[Aa]uthorization: (?i:basic|token) )(?=[\w.~+/-]{0,99}[\d=]|\S{0,99}[a-z][A-Z])[\w.~+/=-]{12,}"
    ),
    re.compile(r"""(--[a-z-]{0,20}(?:password|secret|token|api-key) ["']?)(?![$<{\[-])(?=\S{0,99}\d)[^\s"'`]{6,}"""),
    re.compile(r"""(curl [^\n]{0,500}?(?:-u|--user) ["']?[^\s:]{0,100}:)(?![$<{\[])[^\s"'`]+"""),
)
_ASSIGNED = re.compile(
    r"""(?ix)
    ( (?: password | passwd | passphrase | secret | token | secret_key_base | (?-i:_PASS|_PWD|_KEY(?==\S{16}))
        | (?:api|access|secret|private|account|encryption|signing)[_-]?key )
      (?:\\?["'`]|\*\*)? [ \t]{0,9} (?::=|=>|[=:]) (?:\*\*(?=[ \t]))? [ \t]{0,9} )
    (?: (\\?["']|`(?!\s)) ([^"'`\\\n]{4,500}) | ([^\s"'`\\,;&()<>\[\]{}]{4,}+)(?![(\[]) )
    """
)
_LABELS = ("pass", "pwd", "secret", "token", "key")


def mask(text: str) -> str:
    text = _TOKENS.sub(MASK, text)
    for pattern in _AFTER_A_LABEL:
        text = pattern.sub(rf"\1{MASK}", text)
    lower = text.lower()
    return _ASSIGNED.sub(_mask_value, text) if any(label in lower for label in _LABELS) else text


def _mask_value(assignment: re.Match[str]) -> str:
    label, quote, value = assignment[1], assignment[2] or "", assignment[3] or assignment[4]
    # `token: string` and `password = settings.password` are code or prose; `$TOKEN` names a secret without giving it.
    name = re.fullmatch(r"[A-Z]?[a-z]{1,11}(?:[._][a-z]*)*|[A-Z_]+", value)
    literal = quote.strip("`") or label.endswith("=") or not name
    return f"{label}{quote}{MASK}" if literal and value[0] not in "$<[{=" else assignment[0]
