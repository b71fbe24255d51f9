"""`inspan audit`: find defects, and repair the worst. `inspan audit fix`: repair those that a person chose."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from inspan import BadCall, runs
from inspan.audit import AuditFailed, Report, requests
from inspan.audit.descriptor import DESCRIPTOR
from inspan.audit.destinations import Destinations
from inspan.audit.failing import fail_if_as_bad_as
from inspan.audit.flow import check_options
from inspan.audit.formats import account, gaps, headline
from inspan.audit.report import SEVERITIES, completed, is_read
from inspan.audit.reruns import changed_files
from inspan.audit.scope import inside
from inspan.cli.control import drive_and_report, taken_back_if_bad
from inspan.cli.flags import CLUSTER, LIMITS, SANDBOX, detach_flag, id_option, json_flag, run_argument, run_options
from inspan.cli.guards import verify_option
from inspan.cli.output import ExitCode, complain, one_line, show
from inspan.runs.renaming import inherited, set_aside
from inspan.workspace.changes import listed

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_FILE = click.Path(dir_okay=False, writable=True, resolve_path=True, path_type=Path)
_SEVERITY = click.Choice(SEVERITIES, case_sensitive=False)
_SHOWN_GAPS = 20

_verify = verify_option("Keep a repair only if this command passes.")
_reviewer = click.option(
    "--reviewer", metavar="W", help="Keep a repair only if this worker, reading afresh, passes it."
)
_commit = click.option("--commit", is_flag=True, help="Commit each repair, and none of your other changes.")


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--workspace", "--workdir", type=_FOLDER, default=".", help="Where to work: by default, this folder.")
@click.option("--focus", metavar="TEXT", help="What to look at above all.")
@click.option("--since", metavar="REF", help="Read only the files that have changed since this branch left REF.")
@click.option("--fail-on", type=_SEVERITY, help="Exit 1 if a finding this bad, or worse, is left.")
@click.option("--fix", is_flag=True, help="Repair the worst finding.")
@click.option("--top", type=int, default=1, metavar="N", help="Repair the N worst.")
@_verify
@_reviewer
@_commit
@click.option("--markdown", type=_FILE, help="Write the report to this file too, as Markdown.")
@click.option("--sarif", type=_FILE, help="Write the report to this file too, as SARIF 2.1.0.")
@id_option
@run_options("worker", *LIMITS, *CLUSTER, *SANDBOX)
@detach_flag
@json_flag
def audit(
    paths: tuple[Path, ...], workspace: Path, run_id: str | None, options: runs.Options, detach: bool, as_json: bool,
    **given: Any,
) -> ExitCode:  # fmt: skip
    """Audit files or folders, by default the whole workspace. Code checks each quote, takes the diff and runs the test.

    To choose repairs once you have read the findings, see `inspan audit fix --help`.

    \b
    Example:
      inspan audit --since origin/main --fail-on high --sarif audit.sarif
    """
    terms = requests.Terms(given["verify"], given["reviewer"], given["commit"])
    check_options(given["fix"], given["top"], terms, given["since"], given["fail_on"])
    if any(getattr(options, flag) is not None for flag in CLUSTER):
        raise BadCall(
            "an audit checks its workers against this folder, so they must run on this machine; "
            "drop --temporal, --blobs, --queue and --lost-after"
        )
    Destinations(given["markdown"], given["sarif"]).check()
    # A path is the workspace's, unless it names something in the workspace only as seen from here.
    located = [path if (workspace / path).exists() or not path.exists() else path.absolute() for path in paths]
    # A run that was stored without these is the same call if they are not used.
    unused = [name for name in ("since", "fail_on", "commit") if given[name] in (None, False)]
    arguments = {"paths": inside(workspace, located)} | {name: it for name, it in given.items() if name not in unused}
    stored, options = _run_for(run_id, arguments, replace(options, workdir=workspace))
    with taken_back_if_bad(stored):
        code = drive_and_report(stored, options, as_json=as_json, detach=detach, render=renderer(stored))
    if code is ExitCode.DONE and not detach and stored.settings.args.get("requests"):
        try:
            fail_if_as_bad_as(given["fail_on"], stored.value(), stored.ref)
        except AuditFailed as failure:
            complain(f"{failure}\nnext: {failure.next}")
            return ExitCode.FAILED
    return code


# These are taken only to be refused with the reason.
for _flag in audit.params:
    if isinstance(_flag, click.Option) and _flag.name in CLUSTER:
        _flag.hidden = True


@click.command()
@run_argument()
@click.argument("words", metavar="NUMBERS", nargs=-1, required=True)
@_verify
@_reviewer
@_commit
@run_options("worker", *LIMITS, *SANDBOX)
@detach_flag
@json_flag
def audit_fix(
    ref: str, words: tuple[str, ...], verify: str | None, reviewer: str | None, commit: bool, options: runs.Options,
    detach: bool, as_json: bool,
) -> ExitCode:  # fmt: skip
    """Repair findings of an earlier audit, if their evidence still stands. NUMBERS is 1,3 or 2-4, or all.

    The repairs join that run and its report, and it keeps its worker and limits unless told otherwise.

    \b
    Example:
      inspan audit fix audit-8bd77b 1,3 --verify "pytest -q" --commit
    """
    stored = runs.find(ref)
    numbers, last = requests.numbers_in(words, requests.report_of(stored)), requests.last_terms(stored)
    terms = requests.Terms(last.verify if verify is None else verify, reviewer or last.reviewer, commit)
    with requests.requesting(stored, numbers, terms, options) as options:
        render = partial(_show, ref=stored.ref, only=numbers)
        return drive_and_report(stored, options, as_json=as_json, detach=detach, render=render)


def _run_for(
    run_id: str | None, arguments: dict[str, Any], options: runs.Options
) -> tuple[runs.StoredRun, runs.Options]:
    """An id's audit is resumed, unless it has ended and the code has changed since. Then a new one takes the id."""
    later = {}
    with suppress(BadCall):
        later = {name: it for name, it in runs.find(run_id or "").settings.args.items() if name == "requests"}
    stored = runs.create(DESCRIPTOR.address, arguments | later, id=run_id, options=options)
    if (audited := stored.settings.workdir) != str(options.workdir):
        raise BadCall(f"run {stored.ref} is an audit of {audited}; choose another --id for {options.workdir}")
    changed = changed_files(stored)
    if stored.summary()["state"] in ("done", "failed") and changed != []:
        options = inherited(stored.settings, options)
        news = f"the code has changed ({listed(changed)})" if changed else "the code may have changed"
        complain(f"{news}, so it is read again; the earlier audit is now {set_aside(stored).ref}")
        return runs.create(DESCRIPTOR.address, arguments, id=run_id, options=options), options
    if changed:
        complain(f"warning: since this audit began, {listed(changed)} changed; once it has ended, call it again")
    return stored, options


def renderer(stored: runs.StoredRun) -> Callable[[Report], None]:
    return partial(_show, ref=stored.ref)


def _show(report: Report, *, ref: str, only: Collection[int] | None = None) -> None:
    report = completed(report)
    for finding in (it for it in report["findings"] if only is None or it["number"] in only):
        place = f"{one_line(finding['file'], 4096)}:{finding['line']}"
        show(f"{finding['number']}. [{finding['severity']}] {place}  {finding['title']}")
        show(_quoted(finding["evidence"]))
        for sentence, text, _language in account(finding["repair"]) if finding["repair"] else ():
            show(textwrap.indent(sentence, "   ") + (f"\n{_quoted(text)}" if text.strip() else ""))
        show("")
    if only is None and (lines := gaps(report)):
        more = [f"and {len(lines) - _SHOWN_GAPS:,} more, which --json lists"] * (len(lines) > _SHOWN_GAPS)
        show("\n   ".join(["Not audited:", *(one_line(line, 4096) for line in lines[:_SHOWN_GAPS]), *more]) + "\n")
    show(f"{headline(report)}.")
    if is_read(report) and report["findings"] and not any(it["repair"] for it in report["findings"]):
        complain(f"to repair findings by their numbers: inspan audit fix {ref} 1")


def _quoted(text: str) -> str:
    return "\n".join(f"   | {line}" for line in text.strip("\r\n").replace("\r\n", "\n").split("\n"))
