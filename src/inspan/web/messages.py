"""Sending a message from the page: to a live launch's job, or as a request for changes in place of an answer."""

from __future__ import annotations

from starlette.requests import Request

from inspan import InspanError, runs
from inspan.web.rendering import url
from inspan.web.routing import Form, named_run


def to_job(request: Request, form: Form) -> str:
    run = named_run(request)
    job = run.launch(request.path_params["launch"])["job"]
    if not run.tell(form.get("text", ""), job=job, now="now" in form).taken:
        resume_after("the message", run)
    return url(request, "runs", run.ref, news=f"Sent to {job:.100}.")


def request_changes(request: Request, form: Form) -> str:
    run, scope = named_run(request), request.query_params.get("scope", "")
    if scope not in run.listeners():
        raise InspanError(f"{scope or run.ref} takes no more messages; reload the page")
    if not run.tell(form.get("reason", ""), scope=scope).taken:
        resume_after("the message", run)
    return url(request, "runs", run.ref, news="Changes requested.")


def listener_around(run: runs.StoredRun, decision: str) -> str | None:
    """The innermost scope that holds that decision and takes messages."""
    return max((it for it in run.listeners() if not it or decision.startswith(f"{it}/")), key=len, default=None)


def resume_after(what: str, run: runs.StoredRun) -> None:
    try:
        if run.settings.flow is not None:
            run.detach(runs.Options(same_env=True))
    except InspanError as error:
        if not run.has_controller:
            raise InspanError(f"{what} is recorded, but the run could not go on: {error}") from None
