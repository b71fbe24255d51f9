"""A run as one HTML file that loads nothing, runs no script, and has its secrets masked."""

from __future__ import annotations

import hashlib
import time
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from markupsafe import Markup

from inspan import runs
from inspan._secrets import masked, masked_json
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


class _MaskedFile(File):
    def preview(self) -> str | None:
        text = super().preview()
        return text and masked(text)


def report(run: runs.StoredRun) -> bytes:
    plain = overview(run)
    launches = [it | {"job": job["name"]} for job in plain["run"]["jobs"][:MAX_JOBS] for it in job["launches"]]
    context = masked_json(plain)
    context["attached"] = dict(zip(context["attached"], _masked(context["attached"].values()), strict=True))
    status = context["run"]
    details = dict(_details(run, launches, controlled=context["controlled"]))
    style = "".join((STATIC / name).read_text("utf-8") for name in STYLESHEETS)
    return render(
        "report.html",
        style=Markup(style),
        style_digest=_base64(hashlib.sha256(style.encode()).digest()),
        timeline=lay_out(status, status["jobs"][:MAX_JOBS], controlled=context["controlled"]),
        decisions=[(masked_json(it), _masked(shown_files(it)[:_MAX_FILES])) for it in plain["run"]["decisions"]],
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
        detail = {"launch": masked_json(launch), "label": label, "files": _masked(shown), "cut": part.start > 0}
        events = [replace(it, text=masked(it.text)) for it in joined(part.events)]
        yield launch["id"], detail | {"events": events, "more_files": len(outputs) > _MAX_FILES}


def _masked(shown: Iterable[File]) -> list[File]:
    return [_MaskedFile(masked(file.name), file.path) for file in shown]


def _weight(file: File) -> int:
    return min(file.size, _MAX_IMAGE_BYTES if file.image_type else files.PREVIEW_BYTES)


def _data_url(file: File) -> str | None:
    if file.size > _MAX_IMAGE_BYTES:
        return None
    return f"data:{file.image_type};base64,{_base64(file.path.read_bytes())}"


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
