"""Where a run's launches go, and what becomes of those that began elsewhere."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from inspan._extras import install_command
from inspan.core.calls.shell import leftovers
from inspan.core.model.errors import BadCall, InspanError
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Outcome
from inspan.core.seams.launcher import Launcher, place_of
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
        raise BadCall(f"--temporal needs {error.name}; install it with: {install_command('temporal')}") from None
    workdir = Path(settings.workdir or settings.cwd)
    return TemporalLauncher(
        settings.temporal,
        settings.blobs,
        queue=settings.queue,
        lost_after=settings.lost_after,
        workdir=workdir,
        send=settings.send,
    )


async def take_over(
    ledger: Ledger, launcher: Launcher, local: LocalLauncher, *, allowed: bool, warn: Callable[[str], None]
) -> None:
    """Launches that were made somewhere else cannot be adopted, since their locks are not here."""
    folder = ledger.path.parent
    here = place_of(launcher, folder)
    foreign = [launch for launch in ledger.live_launches() if launch.place != here]
    commands = {it: place for it in leftovers(folder) if it.ticket.exists() and (place := it.place.read_text()) != here}
    places = {LaunchFolder.of(folder, launch.id): launch.place for launch in foreign} | commands
    if places and not allowed:
        raise BadCall(
            f"{len(places)} of this run's launches began at {next(iter(places.values()))} and may still be running "
            f"there. Resume it there, or count them as lost: inspan resume {ref_of(folder)} --take-over"
        )
    addresses = {it: place.partition("/")[0] for it, place in places.items() if it.ticket.exists()}
    for address in sorted(set(addresses.values())):
        await _stop_on_hosts(address, [it for it in addresses if addresses[it] == address], warn)
    for command in commands:
        shutil.rmtree(command.path, ignore_errors=True)
    for launch in foreign:
        await local.end_survivors(LaunchFolder.of(folder, launch.id))
        launch.ended, launch.usage = time.time(), replace(launch.usage, launches=1)
        launch.settle(Outcome.LOST, f"it began at {launch.place}, and the run was taken over")
        ledger.save_launch(launch)


async def _stop_on_hosts(address: str, launches: list[LaunchFolder], warn: Callable[[str], None]) -> None:
    """A cluster that is gone is a common reason to take over, and its hosts stop their workers by themselves."""
    try:
        from inspan.launch.temporal.controller.giving_up import give_up

        await give_up(address, launches)
    except (ModuleNotFoundError, InspanError) as error:
        warn(
            f"{len(launches)} launches may go on while their hosts can reach their cluster: {error}. "
            f"Stop each with: temporal workflow terminate --address {address} --workflow-id {launches[0].id}"
        )
