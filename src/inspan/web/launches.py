"""One launch: what it was given, what it did, and what came of it."""

from __future__ import annotations

import filecmp
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from inspan import BadCall, runs
from inspan.core.model.worker import Stream
from inspan.harness import Event
from inspan.runs import status
from inspan.runs.logs import LaunchLog
from inspan.web import diffs, files
from inspan.web.files import File
from inspan.web.rendering import page
from inspan.web.routing import named_run, number
from inspan.web.timeline import describe

PAGE_BYTES = 2**17
_TABS = ("conversation", "prompt", "inputs", "outputs", "changes")
_MAX_CHANGES = 20


def show(request: Request) -> Response:
    run = named_run(request)
    launch = run.launch(request.path_params["launch"])
    folder, tab = Path(launch["dir"]), request.query_params.get("tab", _TABS[0])
    attempts, controlled = status.launches_of(run.folder, launch["job"]), run.has_controller
    describe(attempts, controlled=controlled)
    place = [each["id"] for each in attempts].index(launch["id"])
    launch, earlier = launch | attempts[place], attempts[:place]
    shown: dict[str, Any]
    match tab:
        case "conversation":
            shown = _conversation(request, run, launch)
        case "prompt":
            shown = {"files": list(filter(None, (File.inside(folder, name) for name in ("prompt.md", "schema.json"))))}
        case "inputs" | "outputs":
            shown = {"files": files.listed(folder, tab.removesuffix("puts"))}
        case "changes":
            before = _candidate_before(earlier)
            shown = {"before": before, "changes": _changes(run.launch(before["id"]), launch) if before else []}
        case _:
            raise BadCall(f"a launch has no tab {tab!r:.80}")
    return page(
        request,
        "launch.html",
        ref=run.ref,
        launch=launch,
        attempts=attempts,
        messages=[it for it in run.messages() if it["id"] in launch["messages"]],
        alive=controlled or any(each["until"] is None for each in attempts),
        can_redo=not controlled and run.settings.flow is not None,
        tabs=_TABS,
        tab=tab,
        **shown,
    )


def file(request: Request) -> Response:
    launch = named_run(request).launch(request.path_params["launch"])
    return files.response(Path(launch["dir"]), request.query_params.get("file", ""))


def joined(events: Iterable[Event]) -> list[Event]:
    """The events to show. A plain command gives one for each line that it prints, so neighbours become one."""
    shown: list[Event] = []
    for kind, group in groupby(events, key=lambda event: event.kind):
        if kind in ("message", "notice"):
            first, *rest = group
            shown.append(replace(first, text="\n".join(event.text for event in (first, *rest))))
        elif kind != "usage":
            shown += group
    return shown


def _conversation(request: Request, run: runs.StoredRun, launch: Mapping[str, Any]) -> dict[str, Any]:
    log = LaunchLog(run.folder, launch["job"], launch["id"])
    read = partial(log.page, start=number(request, "at"), length=PAGE_BYTES, ended=bool(launch["ended"]))
    asked = request.query_params.get("stream")
    stream: Stream = "stderr" if asked == "stderr" else "stdout"
    part = read(stream)
    if not (asked or part.start or joined(part.events)) and (errors := read("stderr")).events:
        stream, part = "stderr", errors
    return {
        "stream": stream,
        "stderr": File.inside(Path(launch["dir"]), "stderr"),
        "part": part,
        "events": joined(part.events),
        "page_bytes": PAGE_BYTES,
    }


def _candidate_before(earlier: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The latest launch that was judged, since a crash leaves nothing to compare; else just the latest."""
    judged = [each for each in earlier if each["outcome"] in ("accepted", "rejected", "missing")]
    return next(reversed(judged or earlier), None)


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[tuple[str, str | None]]:
    """The name and diff of each part that differs. The diff is None where the text on show is the same, or binary."""
    old, new = ({file.name: file for file in files.listed(Path(each["dir"]), "out")} for each in (before, after))
    changes: list[tuple[str, str | None]] = []
    for name in sorted(old.keys() | new.keys()):
        if name in old and name in new and filecmp.cmp(old[name].path, new[name].path, shallow=False):
            continue
        was, now = (side[name].preview() if name in side else "" for side in (old, new))
        comparable = was is not None and now is not None and len(changes) < _MAX_CHANGES
        changes.append((name, (diffs.between(was or "", now or "") or None) if comparable else None))
    if before["message"] != after["message"]:
        changes.append(("Final message", diffs.between(before["message"], after["message"]) or None))
    return changes
