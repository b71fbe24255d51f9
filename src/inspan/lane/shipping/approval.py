"""Asking a person whether the head may ship."""

from __future__ import annotations

from pathlib import Path

from inspan import runs
from inspan.lane import migration
from inspan.lane.shipping import pulls
from inspan.lane.shipping.shipment import Shipment


class Approval:
    """Asks at most once in a pass, and only when a stage is about to act."""

    def __init__(self, lane: Shipment) -> None:
        self._lane = lane
        self._name = "approve" if lane.history.number == 1 else f"approve-{lane.history.number}"
        self.given = False

    async def ask(self) -> None:
        lane, head, name = self._lane, self._lane.history.head, self._name
        action = {"commit": "Accept {}", "pr": "Open a pull request with {}", "merge": "Merge {}"}[lane.spec.until]
        question = f"{action.format(head.commit[:12])} for {lane.plan.base}? {lane.plan.title} ({head.stat})"
        lane.history.enter("approve")
        texts = {} if migration.was_asked_before(lane.run, lane.history.number) else await pulls.texts_to_publish(lane)
        show: dict[str, str | Path] = {"commit": head.commit, "change.diff": head.diff_file, **texts}
        await lane.branches.put_away()
        if not await lane.run.decide(name, question, show=show):
            reason = head.refused = await lane.run.step(f"{name}/refusal", str, lane.run.reason(name))
            lane.history.fail(
                f"commit {head.commit:.12} was not approved{reason and f' ({reason})'}; it stays on "
                f"{lane.branches.own}. To have it changed, say how by `inspan tell`",
                lane.run.command("resume", "--redo", lane.run.prefix + name),
            )
        self.given = True

    def recall_refusal(self) -> None:
        """For a pass in which a message ends the head before the question is reached again."""
        run = self._lane.run
        for step in runs.find(run.folder).steps() if self._lane.spec.approve and not self.given else ():
            if step["name"] == f"{run.prefix}{self._name}/refusal":
                self._lane.history.head.refused = step["value"]
