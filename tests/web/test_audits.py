"""An audit on the page."""

import json

import pytest
from lane.project import PASS
from playwright.sync_api import expect
from web.looking import look
from workspace.folders import git, write

from inspan.testing import Act

pytestmark = pytest.mark.full


def found(*files):
    severities = ("high", "high", "low")
    claims = [
        {"title": f"Open <door> in {file}", "severity": severity, "file": file, "line": 1, "evidence": "OPEN = True"}
        for file, severity in zip(files, severities, strict=False)
    ]
    return json.dumps({"findings": claims})


def test_findings_are_ticked_and_repaired_with_their_proofs(cli, site, page, scripted_worker):
    write(cli.cwd, dict.fromkeys(("a.py", "b.py", "c.py"), "OPEN = True\n") | {"logo.png": b"\0", "test_a.py": ""})
    git(cli.cwd, "init", "--template=")
    git(cli.cwd, "add", ".")
    git(cli.cwd, "commit", "-m", "first")
    mended = Act(edits={"a.py": "OPEN = False\n", "test_a.py": "import a\nassert not a.OPEN\n"}, hold=True)
    worker = scripted_worker({"audit": found("a.py", "b.py", "c.py"), "repair/1": mended, "review/*": PASS})
    write(
        cli.cwd,
        {"../config/inspan/inspan.toml": f'verify = "python -B test_a.py"\nreviewer = {json.dumps(worker.name)}'},
    )
    cli(
        "audit",
        "--id=a",
        "--worker",
        worker.name,
        "--no-sandbox",
        env={"XDG_CONFIG_HOME": str(cli.cwd.parent / "config")},
    )
    write(cli.cwd, {"c.py": "OPEN = 0\n"})

    page.goto(site.url("/runs/a"))
    expect(page.locator("#totals .pill")).to_have_text(["2 high", "1 low", "3 open"])
    expect(page.locator("#totals")).to_contain_text("4 files read, 1 skipped")
    expect(page.locator(".finding label")).to_have_text(["1", "2", "3"])
    expect(page.locator("#finding-1 h3")).to_have_text("Open <door> in a.py")
    expect(page.locator("#repair")).to_contain_text("kept only if python -B test_a.py passes")
    repair = page.get_by_role("button", name="Repair ticked")
    repair.click()
    expect(page.locator("#repair [role=alert]")).to_have_text("choose at least one finding")
    assert "audited again" in site.post("/runs/a/repair", {"2": "another finding"}).text

    for name in ("Repair finding 1", "Repair finding 3", "Commit each"):
        page.get_by_label(name).check()
    repair.click()
    standings = page.locator(".finding header .pill:last-child")
    expect(standings).to_have_text(["running", "open", "stale"])
    expect(page.get_by_role("checkbox")).to_have_count(0)
    worker.release()
    expect(standings).to_have_text(["proven", "open", "stale"])
    expect(page.locator(".stages small")).to_have_text(["done", "verified", "stale"])
    expect(page.locator("#finding-1 .added").first).to_have_text("+OPEN = False")
    expect(page.locator("#finding-1 .stack .pill")).to_have_text(["passed", "proven", "pass"])
    expect(page.locator("#finding-1 .commit")).to_contain_text("Committed as")
    expect(page.get_by_label("Repair finding 2")).not_to_be_checked()
    look(page, "audit")
    saved = site.get("/runs/a/report").text
    assert "1 proven" in saved and "<input" not in saved


def test_an_audit_whose_reader_failed_says_what_was_not_read(cli, site, page, scripted_worker):
    write(cli.cwd, {f"m{number:02}.py": "OPEN = True\n" for number in range(41)})
    worker = scripted_worker({"audit/1": found("m00.py"), "audit/2": [Act(problem="It is too long."), found()]})
    cli("audit", "--id=a", "--worker", worker.name, code=1)

    page.goto(site.url("/runs/a"))
    expect(page.locator("#audit h2")).to_contain_text("Incomplete audit")
    for text in ("1 file not read, because audit/2 failed", "It is too long.", "m40.py"):
        expect(page.locator("#unread-1")).to_contain_text(text)
    expect(page.get_by_role("checkbox")).to_have_count(0)
    look(page, "unread")
    page.get_by_role("button", name="Redo failed jobs").click()
    expect(page.locator("#audit h2")).to_contain_text("1 finding in")
    expect(page.get_by_label("Repair finding 1")).to_be_visible()
