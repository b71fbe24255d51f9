"""Numbers, times and states, as the templates say them."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable
from pathlib import Path

from inspan._figures import duration, money
from inspan.core.model.values import in_one_line
from inspan.runs import answers
from inspan.runs.allowances import in_words

_TONES = {
    "good": ("accepted", "done", "pass", "passed", "verified", "proven", "succeeded"),
    "live": ("running", "checking"),
    "warn": (
        "rejected",
        "missing",
        "waiting",
        "exhausted",
        "orphaned",
        "unverified",
        "stale",
        "unfinished",
        "medium",
        "likely duplicate",
    ),
    "bad": ("failed", "fail", "problem", "crashed", "timeout", "stalled", "lost", "capped", "critical", "high"),
    "held": ("outage", "blocked"),
}
_TONE_OF = {word: tone for tone, group in _TONES.items() for word in group}
_SIGNS = {"good": "✓", "live": "▸", "warn": "↺", "bad": "✕", "held": "‖", "idle": "–"}


def tone(word: str) -> str:
    """The colour of a state, an outcome or a severity."""
    return _TONE_OF.get(word, "idle")


def sign(word: str) -> str:
    """For a bar too short for its word, and a reader who sees no colour."""
    return _SIGNS[tone(word)]


def count(number: float, noun: str = "", plural: str = "") -> str:
    return f"{round(number):,} {noun if number == 1 or not noun else plural or noun + 's'}".strip()


def ago(moment: float) -> str:
    seconds = time.time() - moment
    return "just now" if seconds < 60 else f"{duration(seconds).split()[0]} ago"


def date(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment))


def size(length: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if length < 1000:
            return f"{round(length, 1):g} {unit}"
        length /= 1000
    return f"{length:,.1f} GB"


def cut(text: str, limit: int = 100_000) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters]"


def shortened(name: str, limit: int = 48) -> str:
    """In the middle, since names that begin alike differ at their ends."""
    return name if len(name) <= limit else f"{name[: limit // 3]}…{name[limit // 3 - limit + 1 :]}"


def uncoloured(output: str) -> str:
    """A program's output less its terminal colours, with each redrawing of a progress bar on a line of its own."""
    return re.sub(r"\r\n?", "\n", re.sub(r"\x1b\[[\d;]*[mK]|(?<![^\r\n])\r(?!\n)", "", output))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def last_part(path: str) -> str:
    """Of a folder, or of a workflow's address."""
    return Path(path).name.removesuffix(":main") or path


FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each
    for each in (
        tone,
        sign,
        money,
        count,
        duration,
        ago,
        date,
        size,
        cut,
        shortened,
        uncoloured,
        as_text,
        last_part,
        in_words,
        in_one_line,
    )
} | {"answer_in_words": answers.in_words}
