"""Joining and leaving GitHub's merge queue.

`gh pr merge` would do for joining only where auto-merge is allowed, and gh has no command for leaving.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from inspan._disk import replacing
from inspan.lane.github.gh import Address, Gh, GitHubError, retried, unless_refused
from inspan.lane.github.signals import Pull

_VERSION = 1
_FOLDER = "queued"
_ENQUEUE = """mutation Enqueue($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }"""
_DEQUEUE = "mutation Dequeue($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
_REMOVALS = """timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
  nodes { ... on RemovedFromMergeQueueEvent { reason } } }"""


@dataclass(frozen=True)
class Ticket:
    """A file in the run's folder, from before a lane joins the queue until it has left.

    It tells the lane's own entry from a person's, and lets `cancel` withdraw that of a controller that was killed.
    """

    gh: Gh
    number: int
    run_folder: Path

    async def join(self, pull: Pull) -> None:
        self._file.parent.mkdir(exist_ok=True)
        with replacing(self._file) as file:
            file.write(json.dumps({"version": _VERSION, "number": self.number, **asdict(self.gh.address)}).encode())
        await self.gh.mutate(_ENQUEUE, id=pull.id, head=pull.head)

    async def withdraw(self) -> None:
        async def leave() -> None:
            entry = await self.gh.query_pull("Entry", self.number, "id isInMergeQueue")
            if entry["isInMergeQueue"]:
                await self.gh.mutate(_DEQUEUE, id=entry["id"])

        if self._file.exists():
            try:
                await retried(leave)
            except GitHubError as error:
                pull = f"pull request #{self.number} of {self.gh.address}"
                cure = f"Try again, or remove it on GitHub and delete {self._file}"
                raise GitHubError(f"{pull} may still be in the merge queue: {error}\n{cure}") from None
            self._file.unlink(missing_ok=True)

    async def why_removed(self) -> str:
        found = await unless_refused(self.gh.query_pull("Removals", self.number, _REMOVALS), None)
        reasons = [it["reason"] for it in found["timelineItems"]["nodes"] if it["reason"]] if found else []
        return str(reasons[0]).lower().replace("_", " ") if reasons else "GitHub gives no reason"

    @property
    def _file(self) -> Path:
        return self.run_folder / _FOLDER / f"{str(self.gh.address).replace('/', '+')}+{self.number}.json"


async def withdraw_all(run_folder: Path) -> None:
    for file in sorted((run_folder / _FOLDER).glob("*.json")):
        it = json.loads(file.read_bytes())
        if it["version"] != _VERSION:
            raise GitHubError(f"{file} was made by a newer inspan; upgrade to withdraw from the merge queue")
        await Ticket(Gh(Address(it["host"], it["owner"], it["name"]), run_folder), it["number"], run_folder).withdraw()
