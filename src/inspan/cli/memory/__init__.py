"""`inspan memory`."""

import click

from inspan.cli.flags import store_option
from inspan.cli.memory import after, before, review, upkeep
from inspan.cli.memory.after import renderer

__all__ = ["memory", "renderer"]


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrder, commands=[*upkeep.COMMANDS, *before.COMMANDS, *after.COMMANDS, *review.COMMANDS])
@store_option
def memory(store: object) -> None:
    """Cited context before work, and reviewed notes distilled from what agents did.

    \b
    Example:
      inspan memory init --store memory
      inspan memory distill --backlog --worker claude
      inspan memory inbox
      inspan memory context "add retries to the uploader"
    """
