"""The workflow that reads texts which another workflow hands it, such as review findings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from inspan import BadCall, Fallback, InspanError, Run, Worker
from inspan._secrets import masked
from inspan.memory.distilling.reading import Distilled, Reading, SessionRead
from inspan.memory.inbox.staging import one_line
from inspan.memory.layout import Layout
from inspan.memory.policy import STARTER, Policy
from inspan.memory.transcripts.windows import MAX_WINDOW_CHARS, Window, labelled

_TEXT_CHARS = 20_000


async def distill_texts(
    run: Run,
    store: Path,
    texts: Mapping[str, str],
    *,
    worker: Worker | Fallback | None = None,
    workdir: Path | None = None,
) -> Distilled:
    """Read `texts`, each under the name that a note should cite, into the inbox of `store`.

    What goes wrong is in the result, and is not raised: learning from work should not fail that work.
    """
    outcomes = [SessionRead(one_line(masked(name))) for name in texts]
    if not all(each.session for each in outcomes):
        raise BadCall("each text needs a name, by which a note can cite it")
    try:
        layout = Layout.open(Path(store))
        reading = Reading(run, layout, await run.step("policy", lambda: _policy(layout)), worker, workdir)
    except InspanError as error:
        return Distilled([SessionRead(each.session, error=str(error)) for each in outcomes])

    async def read(window: Window) -> None:
        name = f"texts/{window.line_start}-{window.line_end}"
        error: Exception | None
        try:
            offers, error = await reading.ask(name, window)
            sources = [outcomes[(offer.line_start or 0) - 1] for offer in offers]
            cited = [
                offer._replace(session=source.session, line_start=None, line_end=None)
                for offer, source in zip(offers, sources, strict=True)
            ]
            for source, (offer, status) in zip(sources, await reading.stage(name, "", cited, None), strict=True):
                source.add(offer.key, status)
        except InspanError as failure:
            error = failure
        for each in outcomes[window.line_start - 1 : window.line_end] if error else ():
            each.error = str(error)

    await run.gather(*map(read, _windows(texts)))
    return Distilled(outcomes)


def _policy(layout: Layout) -> str:
    return masked(Policy.require(layout).note.body) if Policy.read(layout) else STARTER.read_text(encoding="utf-8")


def _windows(texts: Mapping[str, str]) -> Iterator[Window]:
    """Each text stands as one line of a transcript would, so a quote's line tells which text it is from."""
    first, held = 1, ""
    for number, (name, text) in enumerate(texts.items(), 1):
        part = labelled(number, "report", f"{name}\n\n{text}", _TEXT_CHARS) if text.strip() else ""
        if len(held) + len(part) > MAX_WINDOW_CHARS:
            yield Window("texts", first, number - 1, held, more=True)
            first, held = number, ""
        held += part
    if held:
        yield Window("texts", first, len(texts), held, more=False)
