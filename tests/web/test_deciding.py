"""Decisions, and the shipped workflows' own views, in a real browser."""

import base64
import json
import subprocess

from playwright.sync_api import expect
from web.serving import ask, write_flow

from inspan.testing import Act

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
TYPED = """
from enum import Enum
from pydantic import BaseModel, Field

class Channel(Enum):
    STABLE = "stable"
    BETA = "beta"

class Release(BaseModel):
    channel: Channel
    announce: bool
    percent: int = Field(10, le=100)
    note: str
    ticket: int | None
    regions: list[str]

async def main(run):
    show = {"shot.png": Path("shot.png"), "q.diff": "--- a/q\\n+++ b/q\\n@@ -1 +1 @@\\n--- old comment\\n+new\\n"}
    return await run.decide("release", "How?", show=show, returns=Release)
"""


def verdict(word, *findings):
    return json.dumps({"verdict": word, "findings": findings})


def test_a_form_is_made_from_the_type_and_keeps_its_input_when_refused(cli, site, page):
    (cli.cwd / "shot.png").write_bytes(PIXEL)
    cli("run", write_flow(cli, TYPED), "--id", "r", code=3)
    page.goto(site.url("/runs/r/decision", name="release"))
    expect(page.get_by_alt_text("shot.png")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".diff .removed")).to_have_text(["--- old comment"])

    page.get_by_label("beta").check()
    page.get_by_label("No", exact=True).check()
    page.get_by_label("Percent").fill("200")
    page.get_by_label("Note").fill("two\nlines")
    page.get_by_label("Regions").fill('["eu"]')
    page.get_by_role("button", name="Answer").click()
    expect(page.locator("form [role=alert]")).to_contain_text("200 is greater than the maximum of 100")
    page.get_by_label("Percent").fill("20")
    page.get_by_role("button", name="Answer").click()

    expect(page.locator(".title .pill")).to_have_text("done")
    answer = {"channel": "beta", "announce": False, "percent": 20, "note": "two\nlines", "ticket": None}
    assert cli.status("r")["value"] == answer | {"regions": ["eu"]}


def test_an_answer_to_what_is_no_longer_shown_is_refused(cli, site, page):
    ask(cli)
    page.goto(site.url("/runs/r/decision", name="ship"))
    (cli.cwd / "shown.txt").write_text("second draft")
    cli("resume", "r", code=3)

    page.get_by_role("button", name="Yes").click()
    expect(page.locator("form [role=alert]")).to_contain_text("has changed since")
    expect(page.locator("pre")).to_have_text("first draft")
    assert [each["show"] for each in cli.status("r")["decisions"]] == ["second draft"]


def test_an_audit_shows_its_findings_diff_and_proofs(cli, site, page, scripted_worker):
    (cli.cwd / "auth.py").write_text("OPEN = True\n")
    finding = {"title": "Open <door>", "severity": "high", "file": "auth.py", "line": 1, "evidence": "OPEN = True"}
    script = {"audit*": json.dumps({"findings": [finding]}), "review*": verdict("pass")}
    worker = scripted_worker(script | {"repair*": Act(edits={"auth.py": "OPEN = False\n"})})
    cli("audit", "--id=a", "--fix", "--verify=grep False auth.py", "--worker", worker.name, "--reviewer", worker.name)

    page.goto(site.url("/runs/a"))
    expect(page.locator(".stages small")).to_have_text(["done", "verified"])
    expect(page.locator(".finding h3")).to_have_text("Open <door>")
    expect(page.locator(".finding .added")).to_have_text("+OPEN = False")
    expect(page.locator(".finding .pill")).to_have_text(["high", "verified", "passed", "pass"])


def test_a_lane_shows_its_stages_and_evidence_and_is_approved(cli, site, page, scripted_worker):
    setup = "git init -qb main && git config user.name t && git config user.email t@example.com"
    subprocess.run(f"{setup} && git commit -q --allow-empty -m start", shell=True, cwd=cli.cwd, env=cli.env, check=True)
    mended = Act(edits={"limit.py": "N = 9\n"}, files={"shot.png": "a picture"})
    builds = {"build-1": Act(edits={"limit.py": "N = 0\n"}), "build*": mended}
    reviews = {"review-1*": verdict("fail", "0 refuses all"), "review*": verdict("pass")}
    worker = scripted_worker(builds | reviews)
    cli("lane", "start", "Limit it", "--id=l", "--verify=cat limit.py", "--approve", "--worker", worker.name, code=3)

    page.goto(site.url("/runs/l"))
    expect(page.locator(".stages b")).to_have_text(["build", "verify", "review", "approve", "commit"])
    expect(page.locator(".stages small")).to_have_text(["done", "done", "done", "waiting", "pending"])
    expect(page.locator("#revision-1 .remarks")).to_have_text("0 refuses all")
    expect(page.locator("#revision-2 .added")).to_have_text("+N = 9")
    assert page.request.get(page.get_by_alt_text("shot.png").evaluate("image => image.src")).text() == "a picture"
    assert "+N = 9" in site.get("/runs/l/report").text

    page.get_by_role("link", name="Review and answer").click()
    page.get_by_role("button", name="Yes").click()
    expect(page.locator(".stages small")).to_have_text(["done"] * 5)
