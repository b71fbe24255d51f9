"""Reading a request: the run that it names, its place in a long list, its form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from inspan import BadCall, runs
from inspan.web.guard import MAX_BODY_BYTES

T = TypeVar("T")
Form: TypeAlias = Mapping[str, str]


class Mistakes(BadCall):
    """What is wrong with a form, by the name of each field. The name "" stands for the whole form."""

    def __init__(self, reasons: Mapping[str, str]) -> None:
        super().__init__("; ".join(reasons.values()))
        self.reasons = reasons


def action(path: str, act: Callable[[Request, Form], str]) -> Route:
    """A route that changes something. `act` runs in a thread, and returns the address to go to next."""

    async def endpoint(request: Request) -> Response:
        async with request.form(max_files=0, max_part_size=MAX_BODY_BYTES) as fields:
            form = {name: str(value).replace("\r\n", "\n") for name, value in fields.items()}  # Browsers send CRLF.
        return RedirectResponse(await run_in_threadpool(act, request, form), status_code=303)

    return Route(path, endpoint, methods=["POST"])


def named_run(request: Request) -> runs.StoredRun:
    """Only a run in the state folder: `runs.find` also takes a path, and a URL must not."""
    run = runs.find(name := request.path_params["run"])
    if run.ref != name:
        raise BadCall(f"there is no run {name!r}")
    return run


def number(request: Request, name: str) -> int | None:
    text = request.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 18 else None


def is_sought(request: Request, text: str) -> bool:
    """Whether it has every word of the search, in any letter case."""
    return all(word in text.casefold() for word in request.query_params.get("q", "").casefold().split())


@dataclass(frozen=True)
class Slice(Generic[T]):
    """One page of a long list."""

    rows: Sequence[T]
    number: int
    start: int
    total: int

    @classmethod
    def of(cls, rows: Sequence[T], request: Request, size: int) -> Slice[T]:
        page = max(min(number(request, "page") or 1, -(-len(rows) // size)), 1)
        start = (page - 1) * size
        return cls(rows[start : start + size], page, start, len(rows))

    @property
    def end(self) -> int:
        return self.start + len(self.rows)
