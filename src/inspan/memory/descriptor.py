"""A run of `distill`, as the front doors know it."""

from inspan.runs.shipped import Descriptor, Headline, Json


def _headline(report: Json | None, args: Json, run_state: str) -> Headline:
    title = f"Distil {', '.join(args.get('sessions') or ['the unread sessions'])}"
    if not report:
        return Headline(title)
    sessions = report["sessions"]
    notes, unread = len({key for it in sessions for key in it["staged"]}), sum(bool(it["error"]) for it in sessions)
    result = f"{notes or 'no'} note{'s' * (notes != 1)} proposed"
    return Headline(title, f"{result}; {unread} of {len(sessions)} sessions not read" if unread else result)


DESCRIPTOR = Descriptor(name="memory", address="inspan.memory:distill", headline=_headline)
