"""A project's memory: its context goes to each lane, and what the lanes were sent back for comes to its inbox."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from inspan import InspanError, Run
from inspan._secrets import end_of, start_of
from inspan.lane import Lane, Report
from inspan.lane.github import GitHub, GitHubError
from inspan.lane.spec import as_worker
from inspan.memory import Store
from inspan.workspace import Repository

_QUOTED_CHARS = 3000
_CHARS_PER_READER = 20_000


def store_of(named: Path | str | None, top: Path, warn: Callable[[str], None]) -> Store | None:
    """That which is named, or else the one found from here, if here is in the repository."""
    if named:
        return Store(named)
    try:
        return Store.find(Path.cwd() if Path.cwd().is_relative_to(top) else top)
    except InspanError as error:
        warn(f"the project's memory is left out: {error}")
        return None


def context_for(task: str, store: Store | None, warn: Callable[[str], None]) -> str:
    """A fault in the notes costs a lane its context, and no more."""
    try:
        pack = store.context(task) if store else None
    except (InspanError, OSError) as error:
        warn(f"the project's memory is left out: {error}")
        return ""
    return pack.markdown().removeprefix(f"# Context: {pack.task}\n\n") if pack and pack.citations else ""


async def with_context(lane: Lane, named: Path | None, warn: Callable[[str], None]) -> Lane:
    """For a lane on its own, which knows nothing of memory."""
    repository = await Repository.open(Path(lane.repo or "").expanduser().absolute())
    if not (store := store_of(named, repository.root, warn)):
        return lane
    task = lane.task or ""
    with suppress(GitHubError):  # The lane meets that too, and names the cure.
        if lane.issue:
            task = "{title}\n\n{body}".format_map(await GitHub(repository).issue(lane.issue))
    return replace(lane, context=context_for(task, store, warn))


def setbacks(run: Run, scope: str, report: Report) -> Iterator[tuple[str, str]]:
    """The name and the words of each review that failed a head, and of each verify that failed."""
    about = f"Task: {report.title}\n"
    for launch in run.launches(scope):
        if launch.outcome == "rejected" and launch.job.startswith(f"{scope}/build-"):
            yield f"{run.id}/{launch.job} {launch.id}", f"{about}A build was sent back:\n{_cut(launch.reason)}"
    for revision in report.revisions:
        if revision.verify and not revision.verify.passed:
            yield f"{run.id}/{scope} {revision.commit:.12}", f"{about}Verify failed:\n{_cut(revision.verify.output)}"
        for review in revision.reviews:
            if review.findings:
                findings = _cut("\n".join(review.findings))
                yield f"{run.id}/{review.job}", f"{about}A review said {review.verdict}, and found:\n{findings}"


class Lessons:
    """Each setback is read once, on whichever night there is money for it."""

    SCOPE = ".lessons"
    """No task's name begins with a dot."""

    def __init__(self, run: Run, store: Store, reader: str | None, earlier: dict[str, list[str]] | None) -> None:
        self._run, self._store, self._reader = run.scope(self.SCOPE), store, as_worker(reader)
        self._read = set((earlier or {}).get("read", ()))
        self.proposed: list[str] = (earlier or {}).get("proposed", [])

    async def draw(self, texts: dict[str, str], affordable: Callable[[], bool]) -> None:
        from inspan.memory import distill_texts

        while (batch := self._next_batch(texts)) and affordable():
            name = hashlib.sha256("\n".join(batch).encode()).hexdigest()[:8]
            scope, path = self._run.scope(name), self._store.path
            learnt = await distill_texts(scope, path, batch, worker=self._reader, workdir=self._place())
            for it in learnt.sessions:
                self.proposed += [key for key in it.staged if key not in self.proposed]
                if it.error:
                    self._run.say(f"nothing is learnt from {it.session}: {it.error}")
            self._read |= batch.keys()
            self._run.report({"read": sorted(self._read), "proposed": self.proposed})

    def _place(self) -> Path | None:
        """Only the sandbox can keep a reader from writing in the user's checkout, so any other gets an empty folder."""
        if self._run.confines(self._reader or self._run.worker):
            return None
        (empty := self._run.folder / "lessons").mkdir(exist_ok=True)
        return empty

    def _next_batch(self, texts: dict[str, str]) -> dict[str, str]:
        unread, size = {}, 0
        for name, text in texts.items():
            if name not in self._read and (size := size + len(name) + len(text)) <= _CHARS_PER_READER:
                unread[name] = text
        return unread


def _cut(text: str) -> str:
    half = _QUOTED_CHARS // 2
    return text if len(text) <= _QUOTED_CHARS else f"{start_of(text, half)}\n[...]\n{end_of(text, half)}"
