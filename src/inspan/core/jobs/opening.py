"""Where a job's next launch begins: the conversation and the outputs that it takes up, and what it is told."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspan.core.activity import Activity
from inspan.core.jobs import briefing
from inspan.core.jobs.history import History
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import session_before
from inspan.core.model.session import extend
from inspan.core.model.worker import Native, Worker
from inspan.core.seams.site import Site
from inspan.core.store.records import Launch, Sent


@dataclass(frozen=True, slots=True)
class Opening:
    prompt: str
    fork: Native | None
    begun: LaunchFolder | None
    """The launch whose outputs it goes on with."""
    messages: Sequence[int]


async def for_worker(
    history: History, worker: Worker, folder: LaunchFolder, site: Site, activity: Activity, *, confined: bool
) -> Opening:
    continued = history.continued
    if source := _latest_conversation(continued, history, worker, site):
        fork, prompt = source.native, briefing.continuing_prompt(history, source)
    else:
        done = await activity.on_disk(briefing.account_of, site.folder, continued, worker) if continued else ""
        fork = _session_after(history, worker, site, confined)
        prompt = briefing.full_prompt(history, folder, done, forked=fork is not None)
        if history.job.stand_in and getattr(worker, "footprint", None):  # A plain command may take it for data.
            prompt += f"\n\n{history.job.stand_in.notice}"
    # A request to attach that came just now stops this launch in its turn, unless there is nothing to attach to.
    messages = [it.id for it in history.unheard if it.kind != "attach" or not getattr(worker, "interactive", False)]
    return Opening(prompt, fork, _last_folder(continued, site), messages)


def for_person(history: History, worker: Worker, request: Sent, site: Site) -> Opening:
    source = _latest_conversation(history.launches, history, worker, site)
    prompted = [it for it in history.launches if it.native and not it.by_hand]
    return Opening(
        "", source.native if source else None, _last_folder(prompted or history.continued, site), [request.id]
    )


def can_continue(worker: Worker, launch: Launch, native: Native | None, workdir: Path, now_in: Path) -> bool:
    """Whether the worker can take up the session that a launch had in `workdir`."""
    session = extend(None, "", "", launch=launch.id, worker=launch.worker, workdir=str(workdir), native=native)
    return worker.can_fork(session, now_in)


def _latest_conversation(launches: Sequence[Launch], history: History, worker: Worker, site: Site) -> Launch | None:
    launch = next((it for it in reversed(launches) if it.native), None)
    if launch and site.launcher.local and can_continue(worker, launch, launch.native, history.workdir, history.workdir):
        return launch
    return None


def _session_after(history: History, worker: Worker, site: Site, confined: bool) -> Native | None:
    session = session_before(history.job)
    # After a fault the history goes as text: the session itself may be what broke.
    if not session or history.faults or not site.launcher.local:
        return None
    if history.job.stand_in and not confined and session["workdir"] != str(history.workdir):
        return None  # It is full of the original's paths, and nothing would keep the worker from them.
    return session["native"] if worker.can_fork(session, history.workdir) else None


def _last_folder(launches: Sequence[Launch], site: Site) -> LaunchFolder | None:
    return LaunchFolder.of(site.folder, launches[-1].id) if launches else None
