"""`inspan audit`: find defects, and repair the worst."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from inspan import BadCall, runs
from inspan.audit import Report
from inspan.audit.descriptor import DESCRIPTOR
from inspan.audit.flow import check_options
from inspan.audit.formats import MARKDOWN_OPENING, SARIF_OPENING, account, headline
from inspan.audit.scope import inside
from inspan.cli.control import drive_and_report, taken_back_if_bad
from inspan.cli.flags import CLUSTER, LIMITS, SANDBOX, detach_flag, id_option, json_flag, run_options
from inspan.cli.guards import refuse_to_overwrite, verify_option
from inspan.cli.output import ExitCode, one_line, show

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_FILE = click.Path(dir_okay=False, writable=True, resolve_path=True, path_type=Path)


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--workspace", "--workdir", type=_FOLDER, default=".", help="Where to work: by default, this folder.")
@click.option("--focus", metavar="TEXT", help="What to look at above all.")
@click.option("--fix", is_flag=True, help="Repair the worst finding.")
@click.option("--top", type=int, default=1, metavar="N", help="Repair the N worst.")
@verify_option("Keep a repair only if this command passes.")
@click.option("--reviewer", metavar="W", help="Keep a repair only if this worker, reading afresh, passes it.")
@click.option("--markdown", "markdown_file", type=_FILE, help="Write the report to this file too, as Markdown.")
@click.option("--sarif", "sarif_file", type=_FILE, help="Write the report to this file too, as SARIF 2.1.0.")
@id_option
@run_options("worker", *LIMITS, *CLUSTER, *SANDBOX)
@detach_flag
@json_flag
def audit(
    paths: tuple[Path, ...], workspace: Path, focus: str | None, markdown_file: Path | None, sarif_file: Path | None,
    run_id: str | None, options: runs.Options, detach: bool, as_json: bool, **repair: Any,
) -> ExitCode:  # fmt: skip
    """Audit files or folders, by default the whole workspace. Code checks each quote, takes the diff and runs the test.

    \b
    Example:
      inspan audit src/auth.py --fix --verify "pytest -q" --reviewer codex --sarif audit.sarif
    """
    check_options(**repair)
    if any(getattr(options, flag) is not None for flag in CLUSTER):
        raise BadCall(
            "an audit checks its workers against this folder, so they must run on this machine; "
            "drop --temporal, --blobs, --queue and --lost-after"
        )
    if markdown_file and markdown_file == sarif_file:
        raise BadCall("--markdown and --sarif name the same file; give each its own")
    _check_destination(markdown_file, "Markdown", MARKDOWN_OPENING)
    _check_destination(sarif_file, "SARIF", SARIF_OPENING)
    # A path is the workspace's, unless it names something in the workspace only as seen from here.
    located = [path if (workspace / path).exists() or not path.exists() else path.absolute() for path in paths]
    arguments = {"paths": inside(workspace, located), "focus": focus, **repair}
    arguments |= {"markdown": markdown_file, "sarif": sarif_file}
    options = replace(options, workdir=workspace)
    stored = runs.create(DESCRIPTOR.address, arguments, id=run_id, options=options)
    if (audited := stored.settings.workdir) != str(workspace):
        raise BadCall(f"run {stored.ref} is an audit of {audited}; choose another --id for {workspace}")
    with taken_back_if_bad(stored):
        return drive_and_report(stored, options, as_json=as_json, detach=detach, render=_show)


# These are taken only to be refused with the reason.
for _flag in audit.params:
    if isinstance(_flag, click.Option) and _flag.name in CLUSTER:
        _flag.hidden = True


def _check_destination(file: Path | None, form: str, opening: str) -> None:
    if file:
        if not file.parent.is_dir():
            raise BadCall(f"there is no folder {file.parent} for the report; create it first")
        refuse_to_overwrite(file, f"an audit's {form} report", opening)


def renderer(stored: runs.StoredRun) -> Callable[[Report], None]:
    return _show


def _show(report: Report) -> None:
    for number, finding in enumerate(report["findings"], 1):
        show(
            f"{number}. [{finding['severity']}] {one_line(finding['file'], 4096)}:{finding['line']}  {finding['title']}"
        )
        show(_quoted(finding["evidence"]))
        for sentence, text, _language in account(finding["repair"]) if finding["repair"] else ():
            show(textwrap.indent(sentence, "   ") + (f"\n{_quoted(text)}" if text.strip() else ""))
        show("")
    show(f"{headline(report)}.")


def _quoted(text: str) -> str:
    return "\n".join(f"   | {line}" for line in text.strip("\r\n").replace("\r\n", "\n").split("\n"))
