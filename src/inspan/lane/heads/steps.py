"""Recording a lane's work, and naming the remedy when git, GitHub or the set-up stops it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import TypeVar

from inspan import Run, SetupFailed, Told
from inspan.lane.github import GitHubError
from inspan.lane.heads.branches import Branches
from inspan.lane.heads.history import History
from inspan.lane.planning.claims import Claims
from inspan.lane.report import Repair, Setback
from inspan.workspace import GitError, MergeRefused
from inspan.workspace.changes import listed

T = TypeVar("T")
_LISTED_CONFLICTS = 200


class _NoValue(Exception):
    """Ends a step with nothing on record."""


@dataclass(frozen=True)
class Steps:
    """A value holds for the task and the head that the lane had when it was recorded."""

    run: Run
    history: History
    branches: Branches
    claims: Claims
    subjects: list[str]

    async def do(
        self,
        name: str,
        work: Callable[..., Awaitable[T]],
        *args: object,
        terms: Sequence[str] = (),
        listens: bool = True,
    ) -> T:
        """`work(*args)`, whose value also holds only for `terms`.

        Claims are taken only here, where work is really done, so the replay of a finished lane needs none.
        Messages are heard here too, so a head keeps all that is on record of it.
        """

        @wraps(work)
        async def claimed(*_: object) -> T:
            for subject in self.subjects:
                await self.claims.take(subject)
            return await (self.listening(work, *args) if listens else self.explaining(work(*args)))

        return await self.run.step(name, claimed, self.history.report.task, self.history.report.head, *terms)

    async def until_settled(self, name: str, work: Callable[..., Awaitable[T | None]], *args: object) -> T | None:
        """Like `do`, for work that is made of steps. While it gives None, each pass does it again."""

        @wraps(work)
        async def settled(*_: object) -> T | None:
            if (value := await work(*args)) is None:
                raise _NoValue
            return value

        try:
            return await self.run.step(name, settled, self.history.report.task, self.history.report.head)
        except _NoValue:
            return None

    async def listening(self, work: Callable[..., Awaitable[T]], *args: object) -> T:
        """As `explaining`, but a new message ends it with `Told`. Work that got done is kept: the next will hear."""
        values = []
        try:
            async with self.run.listening(self.history.heard):
                values.append(await self.explaining(work(*args)))
        except Told:
            if not values:
                raise
        return values[0]

    async def explaining(self, work: Awaitable[T]) -> T:
        """Turns what stops it into a blocker or, if a builder may mend that, into a `Setback`."""
        try:
            return await work
        except GitHubError as error:
            await self.run.block("github", str(error))
        except (GitError, OSError) as error:
            await self.run.block("git", str(error))
        except SetupFailed as error:
            await self.run.block("setup", f"{error}\nMend the cause, or change the set-up by `inspan lane amend`.")
        except MergeRefused as refusal:
            if refusal.kind == "dirty":
                await self.branches.put_away()
                await self.run.block("dirty", str(refusal))
            assert refusal.onto
            files = f"it conflicts with {self.history.report.base} in {listed(refusal.files, _LISTED_CONFLICTS)}"
            repair = Repair(refusal.kind, [files if refusal.files else str(refusal)], merge=[refusal.onto])
            raise Setback(repair, str(refusal)) from None
