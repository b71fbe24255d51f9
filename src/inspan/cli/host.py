"""`inspan host`."""

from __future__ import annotations

import click

from inspan._extras import install_command
from inspan.cli.output import tell
from inspan.core.model.errors import BadCall

MAX_SLOTS = 10_000


@click.command()
@click.option("--temporal", "address", required=True, metavar="ADDRESS", help="The cluster, as HOST:PORT.")
@click.option("--queue", metavar="NAME", help="The queue to take launches from.  [default: inspan]")
@click.option(
    "--slots", type=click.IntRange(1, MAX_SLOTS), default=4, show_default=True, metavar="N", help="Launches at once."
)
@click.option(
    "--workdir",
    "workdirs",
    multiple=True,
    metavar="[THEIRS=]DIR",
    help="This host's folder for a run's work directory, or for the path THEIRS. May be repeated.",
)
@click.option("--name", metavar="NAME", help="What status calls this host.  [default: HOSTNAME:PID]")
@click.option(
    "--cache-gb",
    type=click.FloatRange(0, 1e6),
    default=20,
    show_default=True,
    metavar="N",
    help="Room for git objects and prepared checkouts that no launch is using.",
)
def host(
    address: str, queue: str | None, slots: int, cache_gb: float, workdirs: tuple[str, ...], name: str | None
) -> None:
    """Offer this machine to a Temporal cluster.

    Whoever can submit to the queue can run commands here, as you. SIGTERM or Ctrl-C lets running launches finish;
    a second one stops them. TLS, API keys and namespaces come from Temporal's own variables and temporal.toml.

    \b
    Example:
      inspan host --temporal localhost:7233 --slots 12 --workdir /srv/checkout
    """
    import asyncio
    import os
    import signal
    import socket

    from inspan.runs import home
    from inspan.workspace.checkouts.hosted import HostedCheckout

    try:
        from inspan.launch.temporal.host.cache import Cache
        from inspan.launch.temporal.host.checkouts import Checkouts
        from inspan.launch.temporal.host.service import Host
    except ModuleNotFoundError as error:
        raise BadCall(f"inspan host needs {error.name}; install it with: {install_command('temporal')}") from None

    name = f"{socket.gethostname():.50}:{os.getpid()}" if name is None else name
    checkouts = Checkouts(Cache(home() / "host/cache", int(cache_gb * 1e9)), HostedCheckout)
    offered = Host(
        address,
        name=name,
        folder=home() / "host",
        queue=queue,
        slots=slots,
        workdirs=workdirs,
        checkouts=checkouts,
        tell=tell,
    )

    async def serve() -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, offered.stop)
        await offered.serve()

    asyncio.run(serve())
