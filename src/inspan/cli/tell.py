"""`inspan tell`: correct a job or a lane without losing its work."""

from __future__ import annotations

import click

from inspan import runs
from inspan.backlog.address import find_addressee
from inspan.cli.driving import go_on
from inspan.cli.flags import detach_flag, json_flag, names_in_status, run_argument, run_options, text_of
from inspan.cli.output import ExitCode, complain, show_json
from inspan.runs.messages import MAX_MESSAGE_CHARS, Receipt


@click.command()
@run_argument()
@click.argument("text")
@click.option(
    "--job", metavar="NAME", shell_complete=names_in_status("jobs"), help="The job, if several could be meant."
)
@click.option("--now", is_flag=True, help="Do not wait for a running tool call to end.")
@click.option("--later", is_flag=True, help="That job is still to come, though its name is like another's.")
@run_options("max_time", "wait")
@detach_flag
@json_flag
def tell(
    ref: str, text: str, job: str | None, now: bool, later: bool, options: runs.Options, detach: bool, as_json: bool
) -> ExitCode:
    """Send a message to a job or a lane. It keeps its work, and a running agent goes on with its conversation.

    RUN may be RUN/TASK. A run with no controller is resumed. TEXT may be @file; @@ begins text with @.

    \b
    Example:
      inspan tell lane-3fa9c2 "Good, but move it under Usage"
    """
    stored, scope, job = find_addressee(ref, job)
    receipt = stored.tell(text_of(text, MAX_MESSAGE_CHARS), job=job, scope=scope, now=now, later=later)
    if receipt.taken:
        failed = any((it["name"], it["state"]) == (receipt.to, "failed") for it in stored.status()["jobs"])
        when = ", which goes again at the latest when the run's other work has ended" if failed else ""
        complain(f"{_sent(receipt)}{when}; follow it with: inspan logs {stored.ref} -f")
    elif stored.settings.flow is None:
        complain(f"{_sent(receipt)}; a program opened this run, so run that program again")
    else:
        complain(_sent(receipt))
        return go_on(stored, options, detach, as_json)
    if as_json:
        show_json(stored.status())
    return ExitCode.DONE


def _sent(receipt: Receipt) -> str:
    whom = f"job {receipt.to!r}" if receipt.kind != "scope" else receipt.to or "the run"
    still_to_come = ", which the workflow has not asked for yet" if receipt.kind == "later" else ""
    return f"message {receipt.message.id} is recorded for {whom}{still_to_come}"
