"""An audit's part of its run's page."""

from __future__ import annotations

from collections import Counter
from typing import Any

from inspan import runs
from inspan.audit import requests
from inspan.audit.formats import standing
from inspan.audit.report import completed, is_read, is_repaired
from inspan.runs.shipped import Json

_MAX_FINDINGS = 500


def view(ref: str, status: Json, *, can_act: bool) -> dict[str, Any]:
    report = completed(status["value"])
    findings = report["findings"]
    can_repair = can_act and is_read(report)
    marks = {it["number"]: requests.mark(it) for it in findings[:_MAX_FINDINGS] if can_repair and not is_repaired(it)}
    # Only a controller makes a repair go on.
    standings = {it["number"]: standing(it).replace("running", _unfinished(status["state"])) for it in findings}
    return {
        "report": report,
        "shown": findings[:_MAX_FINDINGS],
        "is_read": is_read(report),
        "standings": standings,
        "totals": [Counter(it["severity"] for it in findings), Counter(standings.values())],
        "marks": marks,
        "terms": terms_of(runs.find(ref))[0] if marks else None,
    }


def terms_of(run: runs.StoredRun, *, commit: bool = False) -> tuple[requests.Terms, bool]:
    """No command comes from a form: it is the run's last, or else its settings'. Also says whether it is the latter."""
    last = requests.last_terms(run)
    verify, reviewer = (next(iter(run.from_settings.get(key, ())), None) for key in ("verify", "reviewer"))
    return requests.Terms(last.verify or verify, last.reviewer or reviewer, commit), bool(verify and not last.verify)


def _unfinished(run_state: str) -> str:
    return "running" if run_state == "running" else "unfinished"
