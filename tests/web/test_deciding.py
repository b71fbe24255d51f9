"""Decisions, and the shipped workflows' own views, in a real browser."""

import json
import subprocess

from playwright.sync_api import expect
from support import wait_until
from web.looking import look
from web.serving import write_flow

from inspan import runs
from inspan.testing import Act

TYPED = """
from datetime import date
from enum import Enum
from typing import Literal
from pydantic import BaseModel, Field, HttpUrl, field_validator

class Channel(Enum):
    STABLE = "stable"
    BETA = "beta"

class Release(BaseModel):
    channel: Channel
    announce: bool
    percent: int = Field(10, le=100)
    note: str
    day: date
    link: HttpUrl
    tag: str = Field(pattern="^v[0-9]+$")
    ticket: int | None
    tone: Literal["calm", "loud"] | None = "loud"
    regions: list[str]

    @field_validator("note")
    @classmethod
    def is_final(cls, note):
        if "TODO" in note:
            raise ValueError("finish the note")
        return note

async def main(run):
    show = {"shot.png": Path("shot.png"), "q.diff": "--- a/q\\n+++ b/q\\n@@ -1 +1 @@\\n--- old comment\\n+new\\n"}
    return await run.decide("release", "How?", show=show, returns=Release)
"""
NOTES = """\
# Release notes

- a **bold** step, in [the guide](https://example.com/guide)
- <img src=x> ![chart](https://example.com/chart.png) [run](javascript:alert(1))

[unseen]: https://example.com/unseen

| part | days |
|---|--:|
| api | 3 |

--- a/q
+++ b/q
@@ -1 +1 @@
-old
+new

- after the diff
"""


def verdict(word, *findings):
    return json.dumps({"verdict": word, "findings": findings})


def test_a_form_is_made_from_the_type_and_shows_each_mistake_beside_its_field(cli, site, page):
    page.screenshot(path=cli.cwd / "shot.png", clip={"x": 0, "y": 0, "width": 300, "height": 700})
    cli("run", write_flow(cli, TYPED), "--id", "r", code=3)
    page.goto(site.url("/runs/r/decision", name="release"))
    expect(page.locator(".diff .removed")).to_have_text(["--- old comment"])
    expect(page.locator(".field .small")).to_contain_text(["At most 100", "YYYY-MM-DD", "A URL", "^v[0-9]+$"])
    expect(picture := page.get_by_alt_text("shot.png")).to_have_js_property("height", 540)
    picture.click()
    expect(picture).to_have_js_property("height", 700)

    fields = {  # What is typed first, what is said of it, and what mends it.
        "Percent": ("200", "less than or equal to 100", "20"),
        "Note": ("TODO", "finish the note", "two\nlines"),
        "Day": ("soon", "valid date", "2031-01-05"),
        "Link": ("nowhere", "valid URL", "https://example.com/"),
        "Tag": ("1", "match pattern", "v1"),
        "Regions": ('["eu", 5]', "1: Input should be a valid string", '["eu"]'),
    }
    page.get_by_label("beta").check()
    page.get_by_label("Leave empty").check()
    for label, (wrong, _, _) in fields.items():
        page.get_by_role("textbox", name=label).or_(page.get_by_role("spinbutton", name=label)).fill(wrong)
    page.get_by_role("button", name="Answer").click()
    expect(page.get_by_role("group", name="Announce").get_by_role("alert")).to_have_text("Field required")
    look(page, "mistakes")
    for label, (wrong, reason, right) in fields.items():
        field = page.locator(".field", has=page.get_by_label(label))
        expect(field.get_by_role("alert")).to_contain_text(reason)
        expect(field.get_by_label(label)).to_have_value(wrong)
        field.get_by_label(label).fill(right)
    page.get_by_label("No", exact=True).check()
    page.get_by_role("button", name="Answer").click()

    expect(page.locator(".title .pill")).to_have_text("done")
    chosen = {"channel": "beta", "announce": False, "ticket": None, "tone": None, "percent": 20, "regions": ["eu"]}
    assert cli.status("r")["value"] == {label.lower(): it[-1] for label, it in fields.items()} | chosen


def test_an_answer_to_what_has_changed_or_been_answered_is_refused_and_its_typing_kept(cli, site, page):
    flow = "async def main(run): return await run.decide('title', 'Title?', {'draft': Path('draft')}, str)"
    (draft := cli.cwd / "draft").write_text("first draft")
    cli("run", write_flow(cli, flow), "--id", "r", code=3)
    page.goto(site.url("/runs/r/decision", name="title"))
    draft.write_text("second draft")
    page.get_by_role("textbox").fill("Mine")
    page.get_by_role("button", name="Answer").click()
    expect(page.locator("form [role=alert]")).to_contain_text("has changed since")
    expect(page.locator("pre")).to_have_text("first draft")
    look(page, "changed")

    page.get_by_role("button", name="Show it as it is now").click()
    expect(page.locator("pre")).to_have_text("second draft")
    expect(page.locator("#refusal")).to_contain_text('"Mine" was refused: what is shown here had changed')
    wait_until(lambda: not runs.find("r").has_controller)
    cli("answer", "r", "title", "Theirs")
    page.get_by_role("button", name="Answer").click()
    expect(page.locator("form [role=alert]")).to_contain_text('already answered with "Theirs"')
    expect(page.get_by_role("textbox")).to_have_value("Mine")


def test_like_questions_are_told_apart_and_markdown_is_rendered_but_loads_nothing(cli, site, page):
    (cli.cwd / "notes.md").write_text(NOTES)
    flow = """
        async def main(run):
            shown = {"api": Path("notes.md").read_text(), "web": {"notes.md": Path("notes.md")}}
            await run.gather(*(run.decide(f"ship/{name}", "Ship it?", show) for name, show in shown.items()))
    """
    cli("run", write_flow(cli, flow), "--id", "r", code=3)
    page.goto(site.url("/runs/r"))
    expect(page.locator(".callout code")).to_have_text(["ship/api", "ship/web"])
    look(page, "questions")
    for name in ("ship/api", "ship/web"):
        page.locator(".callout", has_text=name).get_by_role("link").click()
        shown = page.locator(".markdown")
        expect(shown.locator("h2, strong, td")).to_have_text(["Release notes", "bold", "api", "3"])
        expect(shown.locator(".removed")).to_have_text(["-old"])
        expect(shown.locator("li")).to_contain_text(["a bold step", "<img src=x>", "after the diff"])
        expect(shown).to_contain_text("example.com/unseen")
        expect(shown.locator("img, a:not([href^='https://'])")).to_have_count(0)
        look(page, "markdown")
        page.get_by_role("button", name="Yes").dblclick()
        expect(page.get_by_role("status")).to_have_text(f"Answered {name}: yes.")
    expect(page.locator(".title .pill")).to_have_text("done")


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
    look(page, "lane")

    page.get_by_role("link", name="Review and answer").click()
    expect(page.locator("#evidence summary")).to_contain_text(["Verify with cat limit.py", "Review by", "shot.png"])
    expect(page.locator("#evidence .pill")).to_have_text(["passed", "pass"])
    expect(page.locator("#evidence blockquote")).to_have_text("Done.")
    look(page, "approval")
    page.get_by_role("button", name="Yes").click()
    expect(page.locator(".stages small")).to_have_text(["done"] * 5)
