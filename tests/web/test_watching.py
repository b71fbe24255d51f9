"""Runs and launches, in a real browser."""

from playwright.sync_api import expect
from support import wait_until
from web.looking import look
from web.serving import ONE_JOB, ask, shell_worker, write_flow

from inspan.testing import Act

REVIEWED = """
def is_final(result):
    if "TODO" in result.files["notes.md"].read_text():
        raise Reject("line 2 still says TODO")

async def main(run):
    facts = {"facts.txt": "Carts are saved."}
    notes = await run.do(Job("notes", "Write the notes.", inputs=facts, outputs=["notes.md"], check=is_final))
    return "shipped" if await run.decide("ship", "Ship these notes?", show=notes.files) else "held"
"""


def state(page):
    return page.locator(".title .pill")


def test_watch_a_live_run_read_its_rejection_answer_and_see_it_finish(cli, site, page, scripted_worker):
    first = Act("A first draft.", files={"notes.md": "Title\nTODO\n"}, hold=True, cost=0.25)
    worker = scripted_worker({"notes": [first, Act("Mended.", files={"notes.md": "Title\nCarts\n"}, cost=0.5)]})
    page.goto(site.address)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    look(page, "empty")

    cli("run", write_flow(cli, REVIEWED), "--id", "r", "--worker", worker.name, "--max-cost", 3, "--detach")
    page.locator("#run-r a").click()
    expect(page.locator(".bar span")).to_have_text(["running"])
    worker.release()
    expect(page.locator(".bar span")).to_have_text(["rejected", "accepted"])
    expect(page.locator("#spending")).to_contain_text("$0.75 of $3.00")

    page.locator(".bar").first.click()
    expect(page.get_by_label("Verdict")).to_contain_text("line 2 still says TODO")
    for tab, text in {"Prompt": "Write the notes.", "Inputs": "Carts are saved.", "Outputs": "TODO"}.items():
        page.get_by_role("link", name=tab).click()
        expect(page.locator("#tab")).to_contain_text(text)
    page.get_by_role("link", name="2. accepted").click()
    page.get_by_role("link", name="Changes").click()
    expect(page.locator(".diff .removed")).to_have_text(["-TODO", "-A first draft."])
    expect(page.locator(".diff .added")).to_have_text(["+Carts", "+Mended."])
    look(page, "changes")

    page.locator(".back").click()
    page.get_by_role("link", name="Review and answer").click()
    expect(page.locator("pre")).to_have_text("Title\nCarts\n")
    page.get_by_role("button", name="Yes").click()
    expect(state(page)).to_have_text("done")
    expect(page.locator("#result pre")).to_have_text("shipped")
    assert worker.launched == ["notes", "notes"]


def test_a_conversation_streams_and_closing_the_server_stops_no_run(cli, site, page):
    script = "echo one; until [ -e two ]; do sleep 0.05; done; echo two; until [ -e end ]; do sleep 0.05; done"
    cli("run", write_flow(cli, ONE_JOB), "--id", "r", "--worker", shell_worker(cli, script), "--max-launches=0", code=2)
    page.goto(site.url("/runs/r"))
    page.get_by_label("Launches in all").fill("0")
    page.get_by_role("button", name="Raise and resume").click()
    expect(page.locator("#raise .field [role=alert]")).to_contain_text("above 0, which is already spent")
    look(page, "exhausted")
    page.get_by_label("Launches in all").fill("1")
    page.get_by_role("button", name="Raise and resume").click()
    page.locator(".bar").click()
    expect(page.locator(".said")).to_have_text("one")
    (cli.cwd / "two").touch()
    expect(page.locator(".said")).to_have_text("one\ntwo")

    cli.kill(site.process)
    expect(page.locator("#offline")).to_be_visible()
    (cli.cwd / "end").touch()
    wait_until(lambda: cli.status("r")["state"] == "done")


def test_an_orphan_is_resumed_adopted_cancelled_and_redone(cli, site, page, scripted_worker):
    worker = scripted_worker({"work": [Act(hold=True), Act(problem="no database"), "first", "second"]})
    controller = cli.start("run", write_flow(cli, ONE_JOB), "--id", "r", "--worker", worker.name)
    worker.wait_for("work")
    cli.kill(controller)
    page.goto(site.url("/runs/r"))
    expect(state(page)).to_have_text("orphaned")

    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".bar.adopted")).to_contain_text("running")
    page.get_by_role("button", name="Cancel").click()
    expect(state(page)).to_have_text("cancelled")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#blocker")).to_contain_text("no database")
    expect(page.locator(".actions .primary")).to_have_text("Redo failed jobs")
    look(page, "failed")
    page.get_by_role("button", name="Redo failed jobs").click()
    expect(page.locator("#result pre")).to_have_text("first")
    expect(state(page)).to_have_text("done")
    page.locator(".job a").click()
    page.get_by_role("button", name="Redo this job").click()
    expect(page.locator("#result pre")).to_have_text("second")


def test_lock_waiters_scope_reports_and_removed_jobs_are_shown(cli, site, page, scripted_worker):
    flow = """
        async def deploy(scope):
            async with scope.lock("<i>staging"):
                scope.report({"stage": "<i>deploying"})
                await scope.do(Job("deploy", "Deploy."))

        async def main(run):
            if not Path("mended").exists():
                await run.do(Job("obsolete", "Work."))
            await run.gather(deploy(run.scope("api")), deploy(run.scope("web")))
    """
    worker = scripted_worker({"obsolete": Act(problem="no"), "api/deploy": Act(hold=True), "*": "Done."})
    cli("run", write_flow(cli, flow), "--id", "r", "--worker", worker.name, code=1)
    (cli.cwd / "mended").touch()
    cli("resume", "r", "--detach")
    page.goto(site.url("/runs/r"))
    expect(page.locator("#locks p")).to_have_text("r/web waits for <i>staging, which r/api holds")
    expect(page.locator("#reports details")).to_have_text(['api { "stage": "<i>deploying" }'], use_inner_text=True)
    worker.release()
    expect(page.locator("li .outcome")).to_have_text(["removed", "accepted", "accepted"])
    expect(page.locator("#spending")).to_contain_text("2 of 2")
    expect(page.locator("#locks")).to_have_count(0)


def test_runs_that_need_a_person_come_first_and_can_be_filtered(cli, site, page, tmp_path):
    ask(cli, "asks")
    (other := tmp_path / "other").mkdir()
    cli("run", cli.cwd / write_flow(cli, ONE_JOB), "--id", "finished", "--worker", "cmd:true", cwd=other)
    (broken := cli.home / "runs/broken").mkdir()
    (broken / "ledger.sqlite").write_text("not a database")
    names = page.locator(".runs b")

    page.goto(site.address)
    expect(names).to_have_text(["asks", "broken", "finished"])
    expect(page.get_by_label("Needs you").locator(".why")).to_contain_text(["Ship it?", "damaged"])
    look(page, "list")
    page.get_by_role("link", name="Waiting 1").click()
    expect(names).to_have_text(["asks"])
    page.locator(".menu summary").click()
    page.get_by_label("Project").get_by_role("link", name=str(other)).click()
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.get_by_role("link", name="All 1").click()
    expect(names).to_have_text(["finished"])


def test_a_decision_is_answered_by_keyboard_alone(cli, site, page):
    ask(cli)
    page.goto(site.address)
    for address in ("**/runs/r?*", "**/decision?*"):
        page.keyboard.press("j")
        page.keyboard.press("Enter")
        page.wait_for_url(address)
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "No":
            break
    page.keyboard.press("Enter")
    expect(page.locator("#result pre")).to_have_text("false")


def test_a_live_update_keeps_focus_typing_and_what_was_opened(cli, site, page, scripted_worker):
    flow = "async def main(run, n: int):\n    await run.all(Job(f'job/{i}', 'Work.') for i in range(n))"
    worker = scripted_worker({"job/0": Act(hold=True), "*": "Done."})
    cli("run", write_flow(cli, flow), "n=13", "--id", "r", "--worker", worker.name, "--detach")
    page.goto(site.url("/runs/r"))
    page.get_by_text("Arguments").click()
    page.get_by_label("Find a job").fill("job/1")
    worker.release()

    expect(state(page)).to_have_text("done")
    expect(page.locator("#arguments")).to_have_attribute("open", "")
    page.keyboard.press("Enter")
    expect(page.locator(".job")).to_have_text(["job/1", "job/10", "job/11", "job/12"])


def test_no_page_is_wider_than_a_phone(cli, site, page):
    name = "n" * 300
    flow = f"async def main(run):\n    await run.do(Job({name!r}, 'x'))\n    await run.decide('d', {name!r}, {name!r})"
    status = cli("run", write_flow(cli, flow), "--id", "r" * 80, "--worker", f"cmd:echo {name}", "--json", code=3).json
    run, launch = f"/runs/{status['id']}", status["jobs"][0]["launches"][0]["id"]
    for path in ("/", "/memory", run, f"{run}/launches/{launch}", f"{run}/decision"):
        assert page.goto(site.url(path, name="d")).ok
        look(page, f"long-{path.rpartition('/')[2][:8]}")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
        assert (red < 50) == (scheme == "dark")
