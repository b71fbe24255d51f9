"""A question for a person, and their answer."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from inspan import BadCall, runs
from inspan.runs import answers
from inspan.web import files, forms, messages
from inspan.web.files import File
from inspan.web.overview import own_view
from inspan.web.rendering import page, url
from inspan.web.routing import Form, Mistakes, named_run


def show(request: Request) -> Response:
    run = named_run(request)
    status = run.status()
    decision = _open_decision(run, status, request.query_params.get("name", ""))
    refusal = answers.last_refusal(run.folder, decision["name"], decision["digest"])
    return page(
        request,
        "decision.html",
        ref=run.ref,
        run=status,
        decision=decision,
        files=shown_files(decision),
        fields=forms.fields_of(decision["schema"]),
        refusal=refusal,
        listener=messages.listener_around(run, decision["name"]),
        **own_view(run, status),
    )


def file(request: Request) -> Response:
    run, query = named_run(request), request.query_params
    decision = _open_decision(run, run.summary(), query.get("name", ""), query.get("digest", ""))
    if (name := query.get("file", "")) not in decision["files"]:
        raise BadCall(f"the decision shows no file {name!r:.200}")
    return files.response(_folder(decision, name), name)


def answer(request: Request, form: Form) -> str:
    runs.refuse_inside_launch("answer a decision")
    run, name, digest = named_run(request), request.query_params.get("name", ""), request.query_params.get("digest", "")
    try:
        schema = _open_decision(run, run.summary(), name, digest)["schema"]
        value = forms.answer_of(schema, form)
        offer = answers.offer(run.folder, name, digest, lambda _: value, form.get("reason", ""))
        taken = offer.wait(answers.REPLAY_SECONDS)
        if not taken and run.settings.flow is not None:
            messages.resume_after("the answer", run)
            taken = offer.wait(answers.REPLAY_SECONDS)
    except answers.Outdated as error:
        is_open = any(it["name"] == name for it in run.summary()["decisions"])
        raise Mistakes({"changed" if is_open else "": str(error)}) from None
    except answers.Refused as error:
        raise forms.mistakes(schema, error.problems) from None
    news = f"Answered {name}: {answers.in_words(offer.answer):.100}."
    return url(request, "runs", run.ref, news=news if taken else f"{news} The workflow checks it when it gets there.")


def shown_files(decision: Mapping[str, Any]) -> list[File]:
    names = list(decision["files"])[: files.MAX_LISTED + 1]
    return list(filter(None, (File.inside(_folder(decision, name), name) for name in names)))


def _folder(decision: Mapping[str, Any], name: str) -> Path:
    return Path(decision["files"][name].removesuffix(name))


def _open_decision(
    run: runs.StoredRun, status: Mapping[str, Any], name: str, digest: str | None = None
) -> dict[str, Any]:
    for decision in status["decisions"]:
        if decision["name"] == name and digest in (None, decision["digest"]):
            return dict(decision)
    raise answers.why_closed(run.folder, name, digest)
