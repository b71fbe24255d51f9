"""One run: its timeline, and resuming or cancelling it."""

from __future__ import annotations

import asyncio
from collections import Counter
from contextlib import suppress
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from inspan import BadCall, runs
from inspan.web import files
from inspan.web.export import report
from inspan.web.overview import overview
from inspan.web.rendering import page, url
from inspan.web.routing import Form, Mistakes, Slice, is_sought, named_run
from inspan.web.timeline import lay_out

_PAGE = 100


def show(request: Request) -> Response:
    context = overview(named_run(request))
    state = request.query_params.get("state")
    found = [job for job in context["run"]["jobs"] if is_sought(request, f"{job['name']} {job['reason']}")]
    context["found_states"] = Counter(job["state"] for job in found)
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
    run, redo = named_run(request), request.query_params.getlist("redo")
    limits = _raised_limits(run, form)
    run.detach(
        runs.Options(
            same_env=True,
            redo=redo,
            redo_failed="redo_failed" in form,
            max_launches=limits.get("launches"),
            max_cost=limits.get("cost"),
            max_tokens=limits.get("tokens"),
        )
    )
    return url(request, "runs", run.ref, news=f"Resumed {run.ref}.")


def cancel(request: Request, form: Form) -> str:
    run = named_run(request)
    asyncio.run(run.cancel())
    return url(request, "runs", run.ref, news=f"{run.ref} is {run.summary()['state']}.")


def _raised_limits(run: runs.StoredRun, form: Form) -> dict[str, float]:
    limits: dict[str, float] = {}
    mistakes, usage = {}, run.summary()["usage"]
    for name, kind in {"launches": int, "cost": float, "tokens": int}.items():
        if name in form:
            with suppress(ValueError):
                limits[name] = kind(form[name])
            if not limits.get(name, 0) > (spent := usage[name] or 0):
                mistakes[name] = f"Give a number above {spent:,}, which is already spent."
    if mistakes:
        raise Mistakes(mistakes)
    return limits
