"""An audit, as the front doors know it."""

from typing import cast

from inspan.audit.formats import headline
from inspan.audit.report import Report
from inspan.runs.shipped import Descriptor, Headline, Json, Stages

_SHOWN_REPAIRS = 6


def _headline(report: Json | None, args: Json, run_state: str) -> Headline:
    title = f"Audit of {', '.join(args.get('paths') or ['the project'])}"
    return Headline(title, headline(cast(Report, report)), report["workspace"]) if report else Headline(title)


def _stages(report: Json, args: Json, run_state: str) -> Stages:
    wanted = min(args.get("top", 1), _SHOWN_REPAIRS) if args.get("fix") else 0
    repairs = [finding["repair"] for finding in report["findings"][:wanted]]
    has_read = report["status"] == "succeeded" or any(repairs)
    states = [repair["status"] if repair else "pending" for repair in repairs]
    return [
        ("audit", "done" if has_read else run_state),
        *((f"repair {number}", run_state if word == "running" else word) for number, word in enumerate(states, 1)),
    ]


DESCRIPTOR = Descriptor(name="audit", address="inspan.audit:audit", headline=_headline, stages=_stages, for_agents=True)
