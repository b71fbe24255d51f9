"""Repairing the findings that are ticked on an audit's page."""

from __future__ import annotations

from starlette.requests import Request

from inspan import BadCall, runs
from inspan.audit import requests
from inspan.web import audits
from inspan.web.rendering import url
from inspan.web.routing import Form, named_run


def repair(request: Request, form: Form) -> str:
    run = named_run(request)
    ticked = {int(name): mark for name, mark in form.items() if name.isdecimal() and len(name) < 8}
    marks = {it["number"]: requests.mark(it) for it in requests.report_of(run)["findings"]}
    if not ticked.items() <= marks.items():
        raise BadCall("the code has been audited again since you ticked these; reload the page, and choose anew")
    terms, is_a_setting = audits.terms_of(run, commit="commit" in form)
    options = runs.Options(same_env=True, confine_commands=is_a_setting and run.settings.sandbox is not False)
    with requests.requesting(run, list(ticked), terms, options) as options:
        run.detach(options)
    return url(request, "runs", run.ref, news=f"Repairing {', '.join(map(str, ticked))}.")
