"""An audit, as the front doors know it."""

from inspan.audit.formats import headline
from inspan.audit.report import completed, is_read
from inspan.runs.shipped import Descriptor, Headline, Json, Stages

_SHOWN_REPAIRS = 6


def _headline(report: Json | None, args: Json, run_state: str) -> Headline:
    title = f"Audit of {', '.join(args.get('paths') or ['the project'])}"
    return Headline(title, headline(completed(report)), report["workspace"]) if report else Headline(title)


def _stages(report: Json, args: Json, run_state: str) -> Stages:
    audit = completed(report)
    states = {it["number"]: it["repair"]["status"] for it in audit["findings"] if it["repair"]}
    repairs = [(f"repair {number}", run_state if word == "running" else word) for number, word in states.items()]
    return [("audit", "done" if is_read(audit) else run_state), *repairs[:_SHOWN_REPAIRS]]


DESCRIPTOR = Descriptor(name="audit", address="inspan.audit:audit", headline=_headline, stages=_stages, for_agents=True)
