"""A lane, as the front doors know it."""

from collections.abc import Iterator

from inspan.lane.github.queue import withdraw_all
from inspan.lane.report import ALARMS, DROPS_A_SIDE
from inspan.lane.spec import FLOW, adopts, uses_github
from inspan.lane.stored import spec_from
from inspan.lane.upkeep import tidy_after, unshipped
from inspan.runs.shipped import Descriptor, Headline, Json, Stages

_SHOWN_HANDOFF_FILES = 20


def _headline(report: Json | None, args: Json, run_state: str) -> Headline:
    if report:
        return Headline(report["title"], "; ".join([_result(report, run_state), *alarms(report)]), report["repo"])
    source = args.get("task") or args.get("adopt") or f"#{args.get('issue') or args.get('pr')}"
    return Headline(source, "not begun", args["repo"])


def alarms(report: Json) -> list[str]:
    """What a person should know of a change, though its reviewers have passed it."""
    if report["stage"] in ("build", "verify", "review"):
        return []
    *earlier, head = report["revisions"]
    # A later head is screened afresh, but only the build that made a merge knows what that dropped.
    passed = [it for it in earlier if {review["verdict"] for review in it["reviews"]} == {"pass"}]
    found = _headings(head).union(*(_headings(it) & {DROPS_A_SIDE} for it in passed))
    return [it for it in ALARMS if it in found]


def _headings(revision: Json) -> set[str]:
    return {notice.partition(":")[0] for notice in revision.get("screening", {}).get("notices", ())}


def was_done_already(report: Json) -> bool:
    return bool(report["merged"] and not report["revisions"][-1]["stat"])


def _result(report: Json, run_state: str) -> str:
    if was_done_already(report):
        return f"already done on {report['base']}"
    if report["merged"]:
        return f"merged into {report['base']} at {report['merged']:.12}"
    if run_state == "running" and report.get("place"):
        return f"place {report['place']} in the merge queue"
    pull = report["pr"] and f"pull request {report['pr']['url']}"
    if report["stage"] == "done":
        return pull or f"branch only: {report['branch']}"
    stage = f"{'at' if run_state == 'running' else 'stopped at'} {report['stage']}"
    return f"{stage}; {pull}" if pull else stage


def _stages(report: Json, args: Json, run_state: str) -> Stages:
    spec = spec_from(dict(args))
    has_built = any(it["origin"] == "built" for it in report["revisions"])
    has = {
        "adopt": adopts(spec),
        "build": not adopts(spec) or report["stage"] == "build" or has_built,
        "verify": True,
        "review": True,
        "commit": True,
        "approve": spec.approve,
        "pr": uses_github(spec) and spec.until != "commit",
    }
    names = [*(name for name in has if has[name] and name != spec.until), spec.until]
    at = names.index(report["stage"]) if report["stage"] in names else len(names)
    return list(zip(names, ["done"] * at + [run_state] + ["pending"] * len(names), strict=False))


def _files(report: Json) -> Iterator[str]:
    for revision in report["revisions"]:
        yield revision["diff_file"]
        yield from list(revision["files"].values())[:_SHOWN_HANDOFF_FILES]


def _until(args: Json) -> str:
    return spec_from(dict(args)).until


DESCRIPTOR = Descriptor(
    name="lane",
    address=FLOW,
    headline=_headline,
    stages=_stages,
    files=_files,
    for_agents=True,
    listens=True,
    job_names=r"build-\d+|review-\d+/\d+",
    until=_until,
    cancelled=withdraw_all,
    removed=lambda run: tidy_after(run.folder, run.args["repo"], filter(None, [run.value])),
    holds=lambda run: unshipped(filter(None, [run.value])),
)
