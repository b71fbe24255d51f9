"""What a person wants to know of a run at a glance: what it is, what has come of it, and what it needs of them."""

from __future__ import annotations

import shlex
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from inspan._figures import money
from inspan.core.model.errors import InspanError
from inspan.core.store.ledger import Ledger
from inspan.runs.places import ref_of
from inspan.runs.settings import Settings
from inspan.runs.shipped import Headline, Need, descriptor_of

Json = dict[str, Any]

_TITLE_CHARS = 200


def outlook(folder: Path, ledger: Ledger, settings: Settings, summary: Json, *, alive: bool) -> Json:
    """The fields that it adds to a run's `summary`."""
    headline = _shipped(folder, ledger, settings, summary["state"]) or _of_any_workflow(ledger, settings)
    return {
        "title": _first_line(headline.title),
        "project": headline.project or summary["workdir"],
        "result": headline.result,
        "needs": [*map(asdict, _needs(folder, summary, headline, alive=alive))],
        "active": summary["ended"] or max(settings.created, ledger.last_event()),
    }


def project_of(ledger: Ledger, settings: Settings) -> str:
    headline = _shipped(ledger.path.parent, ledger, settings, "running")
    return (headline and headline.project) or settings.workdir or settings.cwd


def in_one_line(status: Json) -> str:
    """It begins with the run's id, so that no program takes it for an option."""
    needs, usage = status["needs"], status["usage"]
    more = f" (and {len(needs) - 1} more)" if len(needs) > 1 else ""
    need = needs and "needs you: " + ": ".join(filter(None, (needs[0]["subject"], _first_line(needs[0]["message"]))))
    parts = status["title"], status["result"], money(usage["cost"], usage["estimated"]), need and need + more
    line = f"{status['id']} is {status['state']}: {'; '.join(filter(None, parts))}"
    return "".join(char if char.isprintable() else " " for char in line)


def _shipped(folder: Path, ledger: Ledger, settings: Settings, state: str) -> Headline | None:
    if (shipped := descriptor_of(settings.flow)) and shipped.headline:
        with suppress(InspanError, LookupError, TypeError):  # A newer inspan may have stored it.
            headline = shipped.headline(ledger.get("value"), settings.args, state)
            return replace(headline, title=shipped.title_in(folder) or headline.title)
    return None


def _of_any_workflow(ledger: Ledger, settings: Settings) -> Headline:
    """A workflow may end well though some of its jobs failed."""
    words = [f"{name}={value}" for name, value in settings.args.items() if isinstance(value, str | int | float)]
    title = " ".join((Path(settings.flow).name, *words)) if settings.flow else "opened by a program"
    jobs, failed = ledger.job_count(), len(ledger.failed_jobs())
    counted = f"{jobs:,} job{'s' * (jobs != 1)}"
    return Headline(title, f"{failed:,} of {counted} failed" if failed else counted if jobs else "")


def _needs(folder: Path, summary: Json, headline: Headline, *, alive: bool) -> list[Need]:
    """A run that a person has cancelled needs nothing, and nor does one that waits for a time or for another run."""
    state, blocker = summary["state"], summary["blocker"]
    if state == "cancelled":
        return []
    needs = [Need(it["question"], _answer(folder, it), it["name"]) for it in summary["decisions"]]
    answers = {need.next for need in needs}
    needs += [_once_stopped(folder, need) if alive else need for need in headline.needs if need.next not in answers]
    if not blocker or blocker["kind"] == "decision" or (alive and (blocker["kind"] == "lock" or blocker.get("until"))):
        return needs
    restates_a_part = any(
        need.message in blocker["message"] or (state == "failed" and need.next == blocker["next"])
        for need in headline.needs
    )
    return needs if restates_a_part else [Need(blocker["message"], blocker["next"]), *needs]


def _once_stopped(folder: Path, need: Need) -> Need:
    """These commands are refused while the run has a controller."""
    if need.next.startswith(("inspan resume ", "inspan lane allow ", "inspan lane amend ")):
        return replace(need, next=f"inspan wait {shlex.quote(ref_of(folder))}; {need.next}")
    return need


def _answer(folder: Path, decision: Json) -> str:
    example = "yes" if decision["schema"].get("type") == "boolean" else "VALUE"
    return shlex.join(("inspan", "answer", ref_of(folder), decision["name"], example))


def _first_line(text: str) -> str:
    line = text.strip().partition("\n")[0].strip()
    if len(line) <= _TITLE_CHARS:
        return line
    from inspan._secrets import start_of  # It never leaves half a secret, which nothing would then mask.

    return start_of(line, _TITLE_CHARS) + "…"
