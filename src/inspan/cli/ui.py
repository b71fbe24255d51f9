"""The commands that show runs in a browser: ui and report."""

from __future__ import annotations

from pathlib import Path

import click

from inspan import BadCall, runs
from inspan._disk import write_private
from inspan._extras import install_command
from inspan._threads import start_thread
from inspan.cli.flags import json_flag, run_argument, store_option
from inspan.cli.guards import refuse_to_overwrite
from inspan.cli.output import complain, show, show_json


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, any free port.")
@click.option("--no-open", is_flag=True, help="Only print the address; start no browser.")
@store_option
def ui(port: int, no_open: bool, store: Path | None) -> None:
    """Serve a local page that shows every run, and takes answers. Closing it stops no run.

    \b
    Example:
      inspan ui --port 8400 --no-open
    """
    try:
        from inspan.web.server import serve
    except ModuleNotFoundError as error:
        raise _missing_extra(error) from None
    import webbrowser

    from inspan.memory import Store

    if store:
        Store(store)  # Or a misspelt folder would pass for an empty inbox.

    def announce(address: str, one_time_address: str) -> None:
        show(address)
        complain("whoever has this address can answer for you. Ctrl-C closes the page, and stops no run")
        if not no_open:  # In a thread: a terminal's browser returns only when it is closed.
            start_thread(webbrowser.open, one_time_address)

    serve(port, store, announce)


@click.command()
@run_argument()
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The file to write; by default, ID.html."
)
@json_flag
def report(ref: str, output: Path | None, as_json: bool) -> None:
    """Write a run as one HTML file, with its prompts, conversations and output files. Prints the file's path.

    \b
    Example:
      inspan report digest-3fa9c2 -o digest.html
    """
    try:
        from inspan.web import export
    except ModuleNotFoundError as error:
        raise _missing_extra(error) from None
    run = runs.find(ref)
    path = (output or Path(f"{run.folder.name}.html")).absolute()
    refuse_to_overwrite(path, "a run's report", export.OPENING)
    html = export.report(run)
    try:
        write_private(path, html)
    except OSError as error:
        raise BadCall(f"cannot write {path}: {error.strerror}; name another file with -o") from None
    show_json({"id": run.settings.id, "path": str(path)}) if as_json else show(str(path))


def _missing_extra(error: ModuleNotFoundError) -> BadCall:
    return BadCall(f"this command needs {error.name}; install it with: {install_command('web')}")
