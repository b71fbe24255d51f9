"""The choice that ends a person's time with a job. It is a decision, so it outlasts their terminal."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from inspan.core.activity import Activity
from inspan.core.callbacks import Callbacks
from inspan.core.calls.decisions import Decisions
from inspan.core.jobs.history import History
from inspan.core.mailbox import Mailbox

Choice = Literal["judge", "continue"]


def decision_name(job: str) -> str:
    return f"{job}/by-hand"


@dataclass
class Handover:
    decisions: Decisions
    activity: Activity
    callbacks: Callbacks
    mailbox: Mailbox

    async def wants_a_verdict(self, history: History) -> bool:
        """A message, or another request to attach, makes the choice needless."""
        name, launch = decision_name(history.name), history.launches[-1]
        question = f"You had job {history.name!r}. Judge its files as they are, or let the agent continue?"
        self.callbacks.names.add(name)
        if not history.unheard:
            async with self.mailbox.until(lambda: history.unheard):
                # The person is about to answer, for as long as their request is still in the inbox.
                with self.activity.blocked(None, patient=lambda: any(it.kind == "attach" for it in history.inbox())):
                    show = f"launch {launch.id}, in {history.workdir}"
                    return bool(await self.decisions.ask(name, question, show, Choice) == "judge")
        self.decisions.ledger.close_decision(name)
        return False
