"""Where a run's launches go, and what becomes of those that began elsewhere."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from inspan.core.model.errors import BadCall
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Outcome
from inspan.core.model.text import storable
from inspan.core.seams.launcher import Launcher
from inspan.core.store.ledger import Ledger
from inspan.launch.local import LocalLauncher
from inspan.runs.places import ref_of
from inspan.runs.settings import Settings


def cluster(settings: Settings) -> Launcher | None:
    if not (settings.temporal and settings.blobs):
        return None
    try:
        from inspan.launch.temporal import TemporalLauncher
    except ModuleNotFoundError as error:
        raise BadCall(f"--temporal needs {error.name}; install it with: pip install 'inspan[temporal]'") from None
    workdir = Path(settings.workdir or settings.cwd)
    return TemporalLauncher(
        settings.temporal,
        settings.blobs,
        queue=settings.queue,
        lost_after=settings.lost_after,
        workdir=workdir,
        send=settings.send,
    )


async def take_over(ledger: Ledger, launcher: Launcher, local: LocalLauncher, *, allowed: bool) -> None:
    """Launches that were made somewhere else cannot be adopted, since their locks are not here."""
    folder = ledger.path.parent
    foreign = [launch for launch in ledger.live_launches() if launch.place != storable(f"{launcher.place}:{folder}")]
    if foreign and not allowed:
        raise BadCall(
            f"{len(foreign)} of this run's launches began at {foreign[0].place} and may still be running there. "
            f"Resume it there, or count them as lost: inspan resume {ref_of(folder)} --take-over"
        )
    for launch in foreign:
        await local.end_survivors(LaunchFolder.of(folder, launch.id))
        launch.ended, launch.usage = time.time(), replace(launch.usage, launches=1)
        launch.settle(Outcome.LOST, f"it began at {launch.place}, and the run was taken over")
        ledger.save_launch(launch)
