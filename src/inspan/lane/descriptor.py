"""A lane, as the front doors know it."""

from collections.abc import Iterator

from inspan.lane.github.queue import withdraw_all
from inspan.lane.spec import adopts, uses_github
from inspan.lane.stored import FLOW, remove_checkouts_of, spec_from
from inspan.runs.shipped import Descriptor, Json, Stages

_SHOWN_HANDOFF_FILES = 20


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
    stages=_stages,
    files=_files,
    for_agents=True,
    listens=True,
    until=_until,
    cancelled=withdraw_all,
    removing=remove_checkouts_of,
)
