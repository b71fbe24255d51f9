"""Costs, times and sizes, as the terminal and the page both say them."""

from __future__ import annotations

_UNITS = ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"))


def money(cost: float | None, estimated: bool = False) -> str:
    """Empty if it is not known."""
    return "" if cost is None else f"{'~' * estimated}${cost:,.{4 if 0 < cost < 0.1 else 2}f}"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(max(seconds, 0), 1):g}s"
    whole = round(seconds)
    for size, unit, small_size, small_unit in _UNITS:
        if whole >= size:
            rest = whole % size // small_size
            return f"{whole // size}{unit}" + (f" {rest}{small_unit}" if rest else "")
    return f"{whole}s"


def size(count: int) -> str:
    """Of bytes."""
    for unit, bytes_in_one in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= bytes_in_one:
            return f"{count / bytes_in_one:,.1f} {unit}"
    return f"{count} B"
