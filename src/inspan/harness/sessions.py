"""Reading what a CLI has saved of a session. In its own interface it prints nothing else that can be read."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from inspan.core.seams.stream import Lines, Tail
from inspan.harness.reader import Json


def entries_since(files: Iterable[Path], since: float) -> Iterator[Json]:
    """The JSON lines whose `timestamp` is no earlier."""
    for file in files:
        lines = Lines()
        for line in (line for chunk in Tail(file).chunks() for line in lines.feed(chunk)):
            with suppress(LookupError, RecursionError, TypeError, ValueError):
                if datetime.fromisoformat((entry := json.loads(line))["timestamp"]).timestamp() >= since:
                    yield entry
