"""A backlog, as the front doors know it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from inspan.backlog import FLOW
from inspan.lane.descriptor import DESCRIPTOR as LANE
from inspan.lane.descriptor import alarms, was_done_already
from inspan.lane.spec import REACH
from inspan.lane.upkeep import tidy_after, unshipped
from inspan.runs.shipped import Account, Descriptor, Headline, Json, Need
from inspan.workspace.changes import listed

_ENDS = {"merged": "merged", "pr": "in pull requests", "committed": "on branches only", "unchanged": "already done"}
_NAMED = 3
_SHORT = ("failed", "skipped", "waiting")


def result(board: Json) -> str:
    """As `3 of 5 merged, 2 failed; skips tests: login`."""
    counts = Counter(map(_counted_as, board["tasks"]))
    order = (*_ENDS, *_SHORT, "begun", "to do")
    parts = [(counts[state], _ENDS.get(state, state)) for state in order if counts[state]]
    of_all = f" of {len(board['tasks'])}"
    tally = ", ".join(f"{count}{of_all * (at == 0)} {words}" for at, (count, words) in enumerate(parts)) or "no tasks"
    alarming = defaultdict(list)
    for task in board["tasks"]:
        for alarm in alarms(task["lane"]) if task["lane"] else ():
            alarming[alarm].append(task["name"])
    return "; ".join([tally, *(f"{alarm}: {listed(names, _NAMED)}" for alarm, names in alarming.items())])


def _counted_as(task: Json) -> str:
    if task["state"] == "merged" and was_done_already(task["lane"]):
        return "unchanged"
    if task["state"] == "waiting" and not (task["lane"] or task["next"]):
        return "to do"
    return task["state"] if task["state"] in (*_ENDS, *_SHORT) else "begun"


def _headline(board: Json | None, args: Json, run_state: str) -> Headline:
    needs = [Need(it["reason"], it["next"], it["name"]) for it in (board["tasks"] if board else ()) if it["next"]]
    return Headline(args["title"], result(board) if board else "", args["lane"]["repo"], needs)


def _files(board: Json) -> Iterator[str]:
    return (file for task in board["tasks"] if task["lane"] for file in LANE.files(task["lane"]))


def _until(args: Json) -> str:
    return str(max((it.get("until", "commit") for it in (args["lane"], *args["granted"].values())), key=REACH.index))


def _lanes(run: Account) -> list[Json]:
    return [it for it in run.reports.values() if isinstance(it, dict) and it.get("kind") == "lane"]


async def _holds(run: Account) -> str | None:
    from inspan.backlog.stored import remembered_file

    if reason := await unshipped(_lanes(run)):
        return reason
    file = remembered_file(run.folder)
    return file and f"without it, the next call with --id {run.folder.name} would do {file} again"


DESCRIPTOR = Descriptor(
    name="backlog",
    address=FLOW,
    headline=_headline,
    stages=lambda board, args, run_state: [],
    files=_files,
    for_agents=True,
    job_names=rf"[^/]+/({LANE.job_names})",
    until=_until,
    cancelled=LANE.cancelled,
    removed=lambda run: tidy_after(run.folder, run.args["lane"]["repo"], _lanes(run)),
    holds=_holds,
)
