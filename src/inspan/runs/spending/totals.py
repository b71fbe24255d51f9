"""What has been spent, by day, project or worker."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any, Literal

from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall, StorageError
from inspan.runs.places import home
from inspan.runs.settings_file import users_file
from inspan.runs.spending.copying import catch_up
from inspan.runs.spending.daily_limit import daily_limit, day_of
from inspan.runs.spending.record import Record, Total

Json = dict[str, Any]
By = Literal["day", "project", "worker"]


def spending(since: float | None, by: By, warn: Callable[[str], None]) -> Json:
    """What `inspan cost --json` prints. Days come in order, and anything else with the dearest first."""
    midnight, limit = day_of(time.time())[0], None
    with closing(_up_to_date(warn)) as record:
        totals, today = record.totals(since or 0), record.totals(midnight)
    with suppress(BadCall):  # Every command checks the file, and this one has warned of it.
        limit = daily_limit(users_file())
    groups = defaultdict(list)
    for total in totals:
        groups[getattr(total, by)].append(total)
    rows = [{"name": name, **_sum(groups[name])} for name in sorted(groups)]
    if by != "day":
        rows.sort(key=lambda row: -(row["cost"] or 0))
    return {"by": by, "since": since, "rows": rows, "total": _sum(totals), "today": _sum(today) | {"limit": limit}}


def _up_to_date(warn: Callable[[str], None]) -> Record:
    """Where the disk takes no writes, or there is no state folder, it is brought up to date in memory."""
    with suppress(StorageError):
        if home().exists():
            return _caught_up(Record(), warn)
    return _caught_up(Record(scratch=True), warn)


def _caught_up(record: Record, warn: Callable[[str], None]) -> Record:
    try:
        for error in catch_up(record):
            warn(f"some launches may be missing: {error}")
    except BaseException:
        record.close()
        raise
    return record


def _sum(totals: Sequence[Total]) -> Json:
    usage = sum((total.usage for total in totals), Usage())
    figures = {name: getattr(usage, name) for name in ("launches", "tokens", "cost", "estimated", "unpriced")}
    return figures | {"running": sum(total.unended for total in totals)}
