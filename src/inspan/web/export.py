"""A run as one HTML file that loads nothing and runs no script."""

from __future__ import annotations

import hashlib
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from inspan import runs
from inspan.runs.logs import LaunchLog
from inspan.web import files
from inspan.web.decisions import shown_files
from inspan.web.files import File
from inspan.web.launches import PAGE_BYTES, joined
from inspan.web.overview import overview
from inspan.web.rendering import STATIC, STYLESHEETS, render
from inspan.web.timeline import label_of, lay_out

OPENING = r"(?s)\s*<!doctype html>.*? · inspan report</title>"
"""By this, an earlier report is told from a file of the user's."""
MAX_JOBS = 10_000
MAX_LAUNCHES = 500
MAX_LAUNCH_BYTES = 20 * 2**20
_MAX_IMAGE_BYTES = 2 * 2**20
_MAX_FILES = 20


def report(run: runs.StoredRun) -> bytes:
    context = overview(run)
    status = context["run"]
    jobs = status["jobs"][:MAX_JOBS]
    launches = [launch | {"job": job["name"]} for job in jobs for launch in job["launches"]]
    details = dict(_details(run, launches, controlled=context["controlled"]))
    style = "".join((STATIC / name).read_text("utf-8") for name in STYLESHEETS)
    return render(
        "report.html",
        style=Markup(style),
        style_digest=_base64(hashlib.sha256(style.encode()).digest()),
        timeline=lay_out(status, jobs, controlled=context["controlled"]),
        decisions=[(decision, shown_files(decision)[:_MAX_FILES]) for decision in status["decisions"]],
        details={launch["id"]: details[launch["id"]] for launch in launches if launch["id"] in details},
        launch_count=len(launches),
        data_url=_data_url,
        written=time.time(),
        **context,
    )


def _details(
    run: runs.StoredRun, launches: Sequence[Mapping[str, Any]], *, controlled: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """As many launches as fit, those that went wrong first."""
    room = MAX_LAUNCH_BYTES
    for launch in sorted(launches, key=lambda launch: launch["outcome"] == "accepted")[:MAX_LAUNCHES]:
        folder, log = Path(launch["dir"]), LaunchLog(run.folder, launch["job"], launch["id"])
        part = log.page("stdout", None, PAGE_BYTES, ended=bool(launch["ended"]))
        prompt, outputs = File.inside(folder, "prompt.md"), files.listed(folder, "out")
        shown = [*filter(None, [prompt]), *outputs[:_MAX_FILES]]
        room -= min(part.end - part.start, 2 * PAGE_BYTES) + sum(map(_weight, shown))
        if room < 0:
            return
        label = label_of(launch, controlled=controlled)
        detail = {"launch": launch, "label": label, "files": shown, "cut": part.start > 0}
        yield launch["id"], detail | {"events": joined(part.events), "more_files": len(outputs) > _MAX_FILES}


def _weight(file: File) -> int:
    return min(file.size, _MAX_IMAGE_BYTES if file.image_type else files.PREVIEW_BYTES)


def _data_url(file: File) -> str | None:
    if file.size > _MAX_IMAGE_BYTES:
        return None
    return f"data:{file.image_type};base64,{_base64(file.path.read_bytes())}"


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
