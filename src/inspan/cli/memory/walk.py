"""The inbox on a terminal, one candidate at a time."""

from __future__ import annotations

from collections import deque

import click

from inspan import InspanError
from inspan.cli.memory.shared import counted, indented
from inspan.cli.output import complain, one_line, show
from inspan.memory import Candidate
from inspan.memory.inbox.review import Review, Settled

_MENU = "[k]eep, [s]kip, [e]dit, [r]ename, [m]erge, [l]ater, keep all, skip all, [q]uit"
_SHORT = {word[0]: word for word in ("keep", "skip", "edit", "rename", "merge", "later", "quit")}


def describe(candidate: Candidate) -> str:
    kind = "a new note" if candidate.diff is None else "updates the note"
    lines = [f"== {candidate.key}: {kind} (digest {candidate.digest})\n"]
    lines.append(indented(candidate.note if candidate.diff is None else candidate.diff or "(no change)") + "\n")
    differ = len({" ".join(each.body.split()) for each in candidate.evidence}) > 1
    for each in candidate.evidence:
        place = f", lines {each.lines[0]}-{each.lines[1]}" if each.lines else ""
        lines.append(f"from {each.session}{place}" + (f': "{one_line(each.quote, 300)}"' if each.quote else ""))
        if differ:
            lines.append(indented(f"{each.title}\n{each.body}", "  | "))
    lines += [f"{each.label}: {each.path} ({each.score:.2f})" for each in candidate.duplicates]
    lines += [f"{each.label}, in the inbox: {each.key} ({each.score:.2f})" for each in candidate.similar]
    lines += [f"will be linked from {candidate.hub}.md"] if candidate.hub else []
    lines += [f"cannot be kept: {problem}" for problem in candidate.problems]
    return "\n".join(lines) + "\n"


class Walk:
    def __init__(self, inbox: Review, keys: tuple[str, ...]) -> None:
        self.settled = Settled()
        self._inbox = inbox
        self._queue = deque([each.key for each in inbox.candidates(*keys)] if keys else inbox.keys())

    def run(self) -> None:
        while self._queue:
            key = self._queue.popleft()
            if key not in (waiting := self._inbox.keys()):
                continue
            [candidate] = self._inbox.show(key)
            show(f"\n{describe(candidate)}\n{counted(len(waiting), 'candidate')} in the inbox")
            try:
                self._act(_ask(), candidate)
            except (InspanError, click.ClickException) as error:
                complain(str(error))
                self._next(key)

    def _act(self, action: str, candidate: Candidate) -> None:
        inbox, key, digest = self._inbox, candidate.key, candidate.digest
        match action:
            case "keep":
                self.settled.written.append(inbox.keep(key, digest=digest))
            case "skip":
                self.settled.skipped.append(inbox.skip(key, digest=digest))
            case "edit":
                self._edit(candidate)
                self._next(key)
            case "rename":
                self._next(inbox.rename(key, click.prompt("New key"), digest=digest))
            case "merge":
                self._next(inbox.merge(key, click.prompt("Key of the candidate or note to join"), digest=digest))
            case "keep all" | "skip all":
                self._settle_the_rest(action, key)
            case "quit":
                self._queue.clear()

    def _edit(self, candidate: Candidate) -> None:
        try:
            edited = click.edit(candidate.note, extension=".md", require_save=False)
        except UnicodeDecodeError:
            raise InspanError("the edit was not saved as UTF-8; set your editor to that, and edit again") from None
        if edited is None or edited == candidate.note:
            return
        try:
            self._inbox.edit(candidate.key, edited, digest=candidate.digest)
        except InspanError:
            show(f"Your edit was not saved:\n\n{indented(edited)}\n")
            raise

    def _settle_the_rest(self, action: str, key: str) -> None:
        """Nothing is settled unseen, so the others are shown first."""
        waiting = set(self._inbox.keys())
        rest = [each for each in self._queue if each in waiting]
        for candidate in self._inbox.show(*rest) if rest else ():
            show(f"\n{describe(candidate)}")
        if rest and not click.confirm(f"{action.capitalize()} {len(rest) + 1}?"):
            self._next(key)
            return
        self._queue.clear()
        settled = (self._inbox.keep_all if action == "keep all" else self._inbox.skip_all)(key, *rest)
        self.settled.written += settled.written
        self.settled.skipped += settled.skipped
        self.settled.refused |= settled.refused

    def _next(self, key: str) -> None:
        self._queue = deque([key, *(each for each in self._queue if each != key)])


def _ask() -> str:
    while True:
        answer = " ".join(click.prompt(_MENU).lower().split())
        if (action := _SHORT.get(answer, answer)) in (*_SHORT.values(), "keep all", "skip all"):
            return action
