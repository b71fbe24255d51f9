"""`max-daily-cost`. It is read from the user's file for each launch, so it holds for runs that are already going."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from pathlib import Path

from inspan.core.model.errors import BadCall
from inspan.runs.settings_file import MAX_BYTES, as_flag, on_disk, parse

DAILY_COST = "max-daily-cost"
_MENTION = re.compile(rb"m\0?a\0?x\0?[-_]\0?d\0?a\0?i\0?l\0?y", re.IGNORECASE)
"""Also in UTF-16, which is refused and must not pass for a file with no limit."""


def daily_limit(file: Path) -> float | None:
    """In US dollars. A file that does not speak of it is not parsed, so its mistakes stop no run."""
    data = on_disk(file)
    return _limit_in(file, data) if data and (_MENTION.search(data) or len(data) > MAX_BYTES) else None


def day_of(moment: float) -> tuple[float, float]:
    """When its local day begins and ends. A change of the clocks makes one longer or shorter."""
    day = date.fromtimestamp(moment)
    return start_of(day), start_of(day + timedelta(days=1))


def start_of(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


@lru_cache(1)
def _limit_in(file: Path, data: bytes) -> float | None:
    entries = parse(file, data)
    if any(map(_sets_it, entries.values())):
        raise BadCall(
            f"`{DAILY_COST}` in {file} is one limit for all commands and projects; move it above the first table"
        )
    values = [value for key, value in entries.items() if as_flag(key) == DAILY_COST]
    if len(values) > 1:
        raise BadCall(f"{file} sets `{DAILY_COST}` twice; keep one")
    text = str(values[0]).strip().lower() if values else ""
    try:
        limit = math.inf if text in ("", "none") else float(text.removeprefix("$"))
    except ValueError:
        limit = math.nan
    if not limit >= 0:
        raise BadCall(
            f'`{DAILY_COST}` in {file} must be a number of US dollars, 0 or more, or "none", not {text!r:.80}'
        )
    return None if limit == math.inf else limit


def _sets_it(table: object) -> bool:
    return isinstance(table, Mapping) and any(as_flag(key) == DAILY_COST or _sets_it(it) for key, it in table.items())
