"""One run: its timeline, and resuming or cancelling it."""

from __future__ import annotations

import asyncio
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from inspan import BadCall, runs
from inspan.web import files
from inspan.web.export import report
from inspan.web.overview import overview
from inspan.web.rendering import page, url
from inspan.web.routing import Form, Slice, named_run
from inspan.web.timeline import lay_out

_PAGE = 100


def show(request: Request) -> Response:
    context = overview(named_run(request))
    state, search = request.query_params.get("state"), request.query_params.get("q", "").casefold()
    found = [job for job in context["run"]["jobs"] if search in job["name"].casefold()]
    jobs = Slice.of([job for job in found if not state or job["state"] == state], request, _PAGE)
    timeline = lay_out(context["run"], jobs.rows, controlled=context["controlled"])
    return page(request, "run.html", jobs=jobs, timeline=timeline, **context)


def file(request: Request) -> Response:
    run, name = named_run(request), request.query_params.get("file", "")
    if name not in (file.name for file in overview(run)["attached"].values()):
        raise BadCall(f"run {run.ref} shows no file {name!r:.200}")
    return files.response(run.folder, name)


def download(request: Request) -> Response:
    run = named_run(request)
    disposition = f"attachment; filename*=utf-8''{quote(run.ref)}.html"
    return HTMLResponse(report(run), headers={"content-disposition": disposition})


def resume(request: Request, form: Form) -> str:
    """A name to redo comes in the query, because a browser rewrites the line ends in a form."""
    run = named_run(request)
    run.detach(
        runs.Options(
            same_env=True,
            redo=request.query_params.getlist("redo"),
            redo_failed="redo_failed" in form,
            max_launches=_limit(form, "launches", int),
            max_cost=_limit(form, "cost", float),
            max_tokens=_limit(form, "tokens", int),
        )
    )
    return url(request, "runs", run.ref)


def cancel(request: Request, form: Form) -> str:
    run = named_run(request)
    asyncio.run(run.cancel())
    return url(request, "runs", run.ref)


def _limit(form: Form, name: str, kind: type[float]) -> float | None:
    try:
        return kind(form[name]) if form.get(name) else None
    except ValueError:
        raise BadCall(f"the limit on {name} must be a number, not {form[name]!r:.80}") from None
