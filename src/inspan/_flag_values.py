"""Values of flags, which a project's settings and a task's front matter spell as a command line does."""

from __future__ import annotations

import math
import re

_AGENT = r"\s*(claude|codex|pi|opencode|gemini)(:\w[\w./:@\[\]-]*)?\s*"
AGENT_CLIS = re.compile(rf"{_AGENT}(,{_AGENT})*", re.IGNORECASE)
"""The workers that a project may name. `cmd:`, and any plugin, may run a program of the project's choosing."""


def seconds_in(text: str) -> float:
    unit = {"s": 1, "m": 60, "h": 3600, "d": 86400}.get(text[-1:].lower())
    try:
        seconds = float(text[:-1]) * unit if unit else float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise ValueError(f"{text!r} is not a time, as 90, 30m, 8h or 2d")
    return seconds
