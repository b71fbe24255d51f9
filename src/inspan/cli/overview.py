"""All runs on one screen: what needs the user, then what has come of each, then the total."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

from inspan import InspanError, runs
from inspan._figures import duration, money
from inspan.cli.output import one_line, show, show_json, show_table, spending
from inspan.runs.places import top_of

Json = dict[str, Any]

_TITLE_WIDTH = 50


def show_all(*, here: bool, since: float | None, as_json: bool) -> None:
    every = sorted(map(_overview, runs.list_runs()), key=lambda run: -run.get("created", 0))
    top, earliest = top_of(Path.cwd()) if here else None, since and time.time() - since
    of_project = [run for run in every if not top or _is_in(top, run)]
    chosen = [run for run in of_project if not earliest or _was_active(earliest, run)]
    if as_json:
        return show_json({"runs": chosen})
    if chosen:
        _show_needs(chosen)
        show_table(("RUN", "STATE", "AGE", "COST", "PROJECT", "TITLE", "RESULT"), [*map(_row, chosen)])
        show(f"\n{_total(chosen)}")
    elif every:
        show(f"No runs{f' in {top}' if top else ''}{f' in the last {duration(since)}' if since else ''}.")
    else:
        show(f"No runs in {runs.home()}. Start one with `inspan backlog`, `inspan lane start` or `inspan run`.")
    if older := sum(bool(run["needs"]) for run in of_project) - sum(bool(run["needs"]) for run in chosen):
        show(f"{older:,} older {'run needs' if older == 1 else 'runs need'} you too; leave out --since to see why.")
    return None


def need_in_words(need: Json) -> str:
    """Further lines are indented, so that none of a worker's can pass for the command."""
    message = need["message"].rstrip().replace("\n", "\n  ")
    return ": ".join(filter(None, (one_line(need["subject"]), message))) + f"\nnext: {need['next']}"


def _overview(run: runs.StoredRun) -> Json:
    """One unreadable ledger must not hide the other runs."""
    try:
        return run.overview()
    except InspanError as error:
        cause = {"message": str(error), "next": f"inspan status {run.ref}"}
        needs, blocker = [cause | {"subject": ""}], cause | {"kind": "storage"}
        return {"id": run.ref, "state": "failed", "blocker": blocker, "title": "", "result": "", "needs": needs}


def _is_in(top: Path, run: Json) -> bool:
    return "project" in run and Path(run["project"]).resolve().is_relative_to(top)


def _was_active(earliest: float, run: Json) -> bool:
    is_alive = run["state"] in ("running", "waiting") and not run["ended"]
    return is_alive or run.get("active", earliest) >= earliest


def _show_needs(chosen: Sequence[Json]) -> None:
    needy = [run for run in chosen if run["needs"]]
    if needy:
        show("Needs you:\n")
    for run in needy:
        show(f"{run['id']} is {run['state']}: {one_line(run['title'])}".removesuffix(": "))
        show("".join(indent(need_in_words(need), "    ") + "\n\n" for need in run["needs"]).removesuffix("\n"))


def _row(run: Json) -> list[str]:
    if "usage" not in run:
        return [run["id"], run["state"], *[""] * 5]
    usage, blocker = run["usage"], run["blocker"]
    cost = money(usage["cost"], usage["estimated"]) + "+" * bool(usage["cost"] is not None and usage["unpriced"])
    passing_wait = blocker["message"] if run["state"] == "waiting" and not run["needs"] else ""
    result = "; ".join(filter(None, (run["result"], passing_wait)))
    age, project = duration(time.time() - run["created"]), Path(run["project"]).name
    return [run["id"], run["state"], age, cost, project, one_line(run["title"], _TITLE_WIDTH), result]


def _total(chosen: Sequence[Json]) -> str:
    usages = [run["usage"] for run in chosen if "usage" in run]
    costs = [usage["cost"] for usage in usages if usage["cost"] is not None]
    usage = {name: sum(it[name] for it in usages) for name in ("launches", "tokens", "unpriced")}
    usage |= {"cost": sum(costs) if costs else None, "estimated": any(it["estimated"] for it in usages)}
    states = ", ".join(f"{count:,} {state}" for state, count in Counter(run["state"] for run in chosen).most_common())
    return f"Total: {len(chosen):,} run{'s' * (len(chosen) != 1)} ({states}); {spending(usage)}"
