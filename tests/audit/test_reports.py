import json
import re

import jsonschema
import pytest
from ask.project import BUG, FIXED, VERIFY, findings, make_project, read
from markdown_it import MarkdownIt
from support import TOOLS
from workspace.folders import state, write

from inspan.audit import formats
from inspan.testing import Act

SARIF_SCHEMA = TOOLS.parent / "lib/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
QUOTE = "```\n# <script>\x1b[2J"
HOSTILE = {"title": "[a](b) <img src=x>\n# *c*", "severity": "low", "file": "odd #1 é.md", "evidence": QUOTE}


def audited(cli, scripted_worker, answer, code=0):
    write(make_project(cli.cwd), {HOSTILE["file"]: QUOTE})
    worker = scripted_worker({"audit": answer, "repair/1": Act(edits={"auth.py": FIXED})})
    files = ("--markdown", "../report.md", "--sarif", "../report.sarif")
    done = cli("audit", "--worker", worker.name, "--fix", "--verify", f"{VERIFY} && echo 2 passed", *files, code=code)
    return done.out, read(cli.cwd.parent / "report.md"), json.loads(read(cli.cwd.parent / "report.sarif"))


def test_every_form_gives_the_finding_its_diff_and_the_proof_and_text_stays_text(cli, scripted_worker):
    terminal, markdown, sarif = audited(cli, scripted_worker, findings({}, HOSTILE))
    for form in (terminal, markdown, json.dumps(sarif)):
        assert all(text in form for text in ("An empty password logs in", f"-    {BUG}", "2 passed"))
    assert "\x1b" not in terminal
    html = MarkdownIt().render(markdown)
    assert not any(tag in html for tag in ("<script", "<img", "<a ", "<em>")) and html.count("<h1>") == 1
    (second,), (repaired,) = sarif["runs"][0]["results"], sarif["runs"][0]["properties"]["repaired"]
    place = second["locations"][0]["physicalLocation"]
    assert (repaired["number"], second["level"]) == (1, "note")
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("odd%20%231%20%C3%A9.md", 1)
    assert (place["region"]["endLine"], place["region"]["endColumn"]) == (2, 15)


def test_reports_are_masked_and_private_and_follow_no_link_that_a_worker_left(cli, scripted_worker):
    line = 'password = "Xk9;mQ2vLp7zz"'
    write(make_project(cli.cwd), {"db.py": line})
    worker = scripted_worker({"audit": findings({"title": f"It says {line}", "file": "db.py", "evidence": line})})
    markdown, sarif, mine = (cli.cwd.parent / name for name in ("a.md", "a.sarif", "mine"))
    files = ("--markdown", markdown, "--sarif", sarif)
    cli("audit", "--worker", worker.name, "--id", "a", *files, "--max-launches", "0", code=2)
    mine.write_text("mine")
    markdown.symlink_to(mine)
    cli("resume", "a", "--max-launches", "1")
    for report in (markdown, sarif):
        assert "[REDACTED]" in read(report) and "mQ2v" not in read(report)
        assert report.lstat().st_mode == 0o100600
    assert json.loads(read(sarif))["runs"][0]["results"] and read(mine) == "mine"


def test_a_report_replaces_only_an_earlier_report_of_its_form(cli, scripted_worker):
    write(make_project(cli.cwd), {"mine.md": "# Audit of auth.py\n\nMy notes.\n", "a.md": ""})
    worker = scripted_worker({"audit": findings({})})
    audit = ("audit", "--worker", worker.name)
    cli(*audit, "--markdown", "a.md", "--sarif", "a.sarif")
    before = state(cli.cwd)
    for flags in ("--markdown auth.py", "--markdown mine.md", "--sarif auth.py", "--sarif a.md"):
        assert "exists and is not" in cli(*audit, *flags.split(), code=64).err
    assert (state(cli.cwd), len(worker.launches)) == (before, 1)
    worker.play({"audit": findings()})
    cli(*audit, "--markdown", "a.md", "--sarif", "a.sarif")
    assert "No findings" in read(cli.cwd / "a.md") and BUG not in read(cli.cwd / "a.sarif")


@pytest.mark.parametrize("status", ["running", "succeeded", "failed"])
def test_a_markdown_report_with_no_finding_is_known_again(status):
    report = {"paths": ["a\nb"], "status": status, "focus": None, "error": None, "findings": []}
    assert re.match(formats.MARKDOWN_OPENING, formats.markdown(report))


@pytest.mark.full
@pytest.mark.parametrize(("answer", "count"), [(findings({}, HOSTILE), 1), (findings(), 0), (Act(problem="no"), None)])
def test_sarif_is_valid_and_a_failed_audit_does_not_read_as_clean(cli, scripted_worker, answer, count):
    *_, sarif = audited(cli, scripted_worker, answer, code=int(count is None))
    jsonschema.validate(sarif, json.loads(SARIF_SCHEMA.read_text()), format_checker=jsonschema.FormatChecker())
    (run,) = sarif["runs"]
    assert run["invocations"][0]["executionSuccessful"] == (count is not None)
    assert (len(run["results"]) if "results" in run else None) == count
