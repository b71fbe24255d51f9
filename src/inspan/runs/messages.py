"""Sending a run a message: whom it is for, and whether they can still be told."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn

from inspan.core.model.errors import BadCall
from inspan.core.model.job import check_name
from inspan.core.model.message import Message
from inspan.core.model.text import storable
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Sent
from inspan.runs import status
from inspan.runs.places import ref_of
from inspan.runs.settings import Settings, opened
from inspan.runs.shipped import descriptor_of
from inspan.runs.status import Json

MAX_MESSAGE_CHARS = 100_000
_LISTED = 20
_ALIKE = 0.8
_SERIAL = re.compile(r"\d+|(?<![a-z])[a-z](?![a-z])")
_FINISHED = ("accepted", "removed")


@dataclass(frozen=True)
class Receipt:
    message: Message
    to: str
    """The name of the job or scope. The run's own scope has an empty one."""
    kind: Literal["job", "scope", "later"]
    """`later` is a job that the workflow has not asked for yet."""
    taken: bool = False
    """Whether a live controller has it. If not, it is delivered when the run is resumed."""


def send(folder: Path, text: str, job: str | None, scope: str | None, *, now: bool, later: bool) -> Receipt:
    text, run, ref = checked(text, "a message"), status.full(folder), shlex.quote(ref_of(folder))
    if not text:
        raise BadCall("the message is empty; say what the agent should do")
    with opened(folder) as (ledger, settings):
        listeners, states = listeners_of(ledger, settings), {it["name"]: it["state"] for it in run["jobs"]}
        run["jobs"] = [it for it in run["jobs"] if _closed_scope(listeners, it["name"]) is None]
        scope = scope and storable(scope).removesuffix("/")
        if job is not None:
            check_name(job)
            job = storable(job)
            job = f"{scope}/{job}" if scope and not job.startswith(f"{scope}/") else job
            if job in listeners and job not in states:
                job, scope = None, job
            elif (closed := _closed_scope(listeners, job)) is not None:
                job, scope = None, closed
        elif scope is None and (None in listeners.values() or (listeners and not _unfinished(run))):
            scope = _only_listener(listeners, ref)
        elif scope is None:
            job = _only_job(run, f"inspan tell {ref} TEXT --job NAME")
        if job is None:
            return Receipt(_to_scope(ledger, scope or "", text, now).message, scope or "", "scope")
        if job not in states:
            _refuse_unknown(run, job, settings, later=later)
        elif run["state"] == "done" and states[job] not in ("failed", "accepted"):
            raise BadCall(f"run {ref} is done, and no longer asks for job {job!r}")
        if (sent := ledger.send("job", job, text, now=now)) is None:
            remedy = f"to do it again: inspan resume {ref} --redo {shlex.quote(job)}"
            if any(refusal is None and (not it or job.startswith(f"{it}/")) for it, refusal in listeners.items()):
                remedy = "to have its work changed, name no job"
            raise BadCall(f"job {job!r} has its result, so it takes no message; {remedy}")
        return Receipt(sent.message, job, "job" if job in states else "later")


def checked(text: str, what: str) -> str:
    if len(text) > MAX_MESSAGE_CHARS:
        raise BadCall(f"{what} can have at most {MAX_MESSAGE_CHARS:,} characters; put the rest in a file, and name it")
    return storable(text).removeprefix("\ufeff").replace("\r\n", "\n").strip()


def listeners_of(ledger: Ledger, settings: Settings) -> dict[str, str | None]:
    shipped = descriptor_of(settings.flow)
    return {**({"": None} if shipped and shipped.listens else {}), **ledger.listeners()}


def listing(ledger: Ledger) -> list[Json]:
    launches = ledger.deliveries()
    return [
        {
            "id": it.id,
            "to": it.address,
            "kind": it.kind,
            "text": it.text,
            "time": it.time,
            "launch": launches.get(it.id),
        }
        for it in ledger.messages()
        if it.kind != "attach"
    ]


def _only_job(run: Json, usage: str) -> str:
    if len(unfinished := _unfinished(run)) == 1:
        return str(unfinished[0]["name"])
    if unfinished:
        refuse_several("jobs", [f"{it['name']} ({it['state']})" for it in unfinished], usage)
    if run["state"] == "done":
        raise BadCall(f"run {run['id']} is done, and each of its jobs has its result; see `inspan resume --redo`")
    raise BadCall(f"run {run['id']} has no job at work; name one that is still to come: {usage}")


def _unfinished(run: Json) -> list[Json]:
    done = run["state"] == "done"
    return [it for it in run["jobs"] if it["state"] == "failed" or not (done or it["state"] in _FINISHED)]


def _closed_scope(listeners: Mapping[str, str | None], job: str) -> str | None:
    """The scope around the job, if that takes no more messages."""
    return next((scope for scope, refusal in listeners.items() if refusal and job.startswith(f"{scope}/")), None)


def _only_listener(listeners: Mapping[str, str | None], ref: str) -> str:
    willing = [scope for scope, refusal in listeners.items() if refusal is None]
    if len(willing) > 1 and "" not in willing:
        refuse_several("parts", willing, f"inspan tell {ref} TEXT --job NAME")
    return min(willing or listeners)


def _to_scope(ledger: Ledger, scope: str, text: str, now: bool) -> Sent:
    if (sent := ledger.send("scope", scope, text, now=now)) is None:
        raise BadCall(f"{scope or 'the run'} takes no more messages: {ledger.listeners().get(scope)}")
    return sent


def _refuse_unknown(run: Json, job: str, settings: Settings, *, later: bool) -> None:
    """A user's workflow may ask for any name later, so only one that looks like a slip is refused."""
    names, unknown = [it["name"] for it in run["jobs"]], f"run {run['id']} has no job named {job!r}"
    pattern = (shipped := descriptor_of(settings.flow)) and shipped.job_names
    if run["state"] == "done" or (pattern and not re.fullmatch(pattern, job)):
        raise BadCall(f"{unknown}, and will ask for none" + (f"; it has:\n{_listed(names)}" if names else ""))
    if not (later or pattern) and (meant := [it for it in names if _could_be_a_slip_for(job, it)]):
        raise BadCall(f"{unknown}; it has:\n{_listed(meant)}\nIf that job is still to come, add --later")


def _could_be_a_slip_for(typed: str, name: str) -> bool:
    """Not if they differ only as the members of a series do, in numbers or single letters."""
    if typed.casefold() == name.casefold() or name.startswith(f"{typed}/") or name.endswith(f"/{typed}"):
        return True
    ours, theirs = (_SERIAL.sub("0", it.casefold()) for it in (typed, name))
    return ours != theirs and bool(difflib.get_close_matches(ours, [theirs], cutoff=_ALIKE))


def refuse_several(what: str, names: Sequence[str], usage: str) -> NoReturn:
    raise BadCall(f"{len(names):,} {what} could be meant:\n{_listed(names)}\nName one: {usage}")


def _listed(names: Sequence[str]) -> str:
    rest = [f"and {len(names) - _LISTED:,} more"] * (len(names) > _LISTED)
    return "\n".join(f"  {name}" for name in (*names[:_LISTED], *rest))
