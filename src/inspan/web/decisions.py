"""A question for a person, and their answer."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from inspan import BadCall, InspanError, runs
from inspan.web import files, forms
from inspan.web.files import File
from inspan.web.rendering import page, url
from inspan.web.routing import Form, named_run


def show(request: Request) -> Response:
    run = named_run(request)
    decision = _open_decision(request, run)
    fields = forms.fields_of(decision["schema"])
    return page(request, "decision.html", ref=run.ref, decision=decision, files=shown_files(decision), fields=fields)


def file(request: Request) -> Response:
    decision, name = _as_seen(request, named_run(request)), request.query_params.get("file", "")
    if name not in decision["files"]:
        raise BadCall(f"the decision shows no file {name!r:.200}")
    return files.response(_folder(decision, name), name)


def answer(request: Request, form: Form) -> str:
    run = named_run(request)
    decision = _as_seen(request, run)
    taken = run.answer(decision["name"], forms.answer_of(decision["schema"], form), digest=decision["digest"])
    if not taken and run.settings.flow is not None:
        try:
            run.detach(runs.Options(same_env=True))
        except InspanError as error:
            if not run.has_controller:
                raise InspanError(f"the answer is recorded, but the run could not go on: {error}") from None
    return url(request, "runs", run.ref)


def shown_files(decision: Mapping[str, Any]) -> list[File]:
    names = list(decision["files"])[: files.MAX_LISTED + 1]
    return list(filter(None, (File.inside(_folder(decision, name), name) for name in names)))


def _folder(decision: Mapping[str, Any], name: str) -> Path:
    return Path(decision["files"][name].removesuffix(name))


def _open_decision(request: Request, run: runs.StoredRun) -> dict[str, Any]:
    name = request.query_params.get("name")
    for decision in run.summary()["decisions"]:
        if decision["name"] == name:
            return dict(decision)
    raise BadCall(f"run {run.ref} has no open decision named {name!r:.200}: it was answered, or is no longer asked")


def _as_seen(request: Request, run: runs.StoredRun) -> dict[str, Any]:
    decision = _open_decision(request, run)
    if decision["digest"] != request.query_params.get("digest"):
        raise BadCall("this decision has changed since the page was loaded; reload it, and look again")
    return decision
