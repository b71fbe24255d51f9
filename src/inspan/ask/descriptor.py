"""A session, as the front doors know it."""

from pathlib import Path

from inspan.ask.transcript import Transcript
from inspan.runs.shipped import Account, Descriptor, Headline, Json


def _headline(last_turn: Json | None, args: Json, run_state: str) -> Headline:
    if not last_turn or run_state == "running":
        return Headline("ask")
    count = len(last_turn["changed_files"])
    ending = "answered" if last_turn["status"] == "succeeded" else last_turn["status"].replace("_", " ")
    return Headline("ask", f"{ending}; {count:,} file{'s' * (count > 1)} changed" if count else ending)


def _first_prompt(folder: Path) -> str:
    return next((turn.prompt for turn in Transcript.load(folder).turns), "")


async def _holds(session: Account) -> None:
    """A session has failed if its last turn has. What the turns before it did is in the user's folder."""


DESCRIPTOR = Descriptor(
    name="ask", address="inspan.ask:converse", headline=_headline, title_in=_first_prompt, holds=_holds
)
