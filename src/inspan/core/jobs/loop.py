"""The main loop: takes one job through launches until a result is accepted or none can be."""

from __future__ import annotations

from dataclasses import dataclass

from inspan.core.activity import Activity
from inspan.core.jobs.dispatch import Dispatcher
from inspan.core.jobs.history import History, Next
from inspan.core.jobs.identity import Identity
from inspan.core.jobs.supervisor import Supervisor
from inspan.core.jobs.verdict import Judge
from inspan.core.mailbox import Mailbox
from inspan.core.model.result import Result


@dataclass
class Jobs:
    identity: Identity
    dispatcher: Dispatcher
    supervisor: Supervisor
    judge: Judge
    activity: Activity
    mailbox: Mailbox
    recheck: bool

    async def result(self, history: History) -> Result:
        await self.look_up(history)
        try:
            return await self._see_through(history)
        finally:
            self.supervisor.let_go(history)

    async def _see_through(self, history: History) -> Result:
        while True:
            match history.next:
                case Next.RETURN:
                    return history.result or await self.judge.recall(history)
                case Next.FAIL:
                    raise self.judge.fail(history)
                case Next.JUDGE:
                    await self.judge.judge(history)
                    self.mailbox.look()  # After the commit, from which on a job with a result is sent nothing.
                case Next.WAIT:
                    await self.supervisor.wait(history)
                case Next.LAUNCH:
                    why = f"its last launch ended as {history.last.outcome}" if history.last else history.why_new
                    await self.activity.before("job", history.name, why)
                    await self.dispatcher.launch(history)

    async def look_up(self, history: History) -> None:
        """Find the job's record, and its launch if one is still running. Launches nothing."""
        if not history.revision:
            await self.identity.look_up(history)
            await self.supervisor.claim(history)
            if self.recheck and history.last:
                await self.judge.reopen(history)
