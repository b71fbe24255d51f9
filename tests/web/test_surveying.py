"""What went wrong in a run, and where it ran, in a real browser."""

import re
import time

from lane.conftest import github, project  # noqa: F401 (fixtures)
from playwright.sync_api import expect
from support import TOOLS, wait_until
from web.looking import look
from web.serving import ONE_JOB, Site, shell_worker, write_flow

from inspan import runs
from inspan.testing import Act, ModelServer, Turn, agent_env
from inspan.web import export

LONG = "migrate/services/payments/handlers/refunds/version"
FAILING = f"""
def check(result):
    if not Path("seen").exists():
        Path("seen").touch()
        raise Reject("an old rejection")

async def main(run):
    await run.do(Job("mended", "", check=check))
    jobs = [Job(f"{LONG}-{{n}}.py", "", retries=0) for n in (1, 2)]
    await run.all([*jobs, Job("slow", "", timeout=2, retries=0), Job("flaky", "", retries=2)], keep_going=True)
"""
FAILS = """
case $INSPAN_JOB in
    mended) ;;
    slow) echo "waiting for the database" >&2; sleep 600;;
    *) echo "cannot parse ${INSPAN_JOB##*/}" >&2; exit 1;;
esac
"""


def test_failures_can_be_surveyed_searched_and_reported(cli, site, page, monkeypatch):
    cli("run", write_flow(cli, FAILING), "--id", "nightly", "--worker", shell_worker(cli, FAILS))
    page.goto(site.address)
    expect(page.locator(".runs .pill.warn")).to_have_text("done, 4 failed")
    for words, found in {"weekly": 0, " NIGHT ": 1}.items():
        page.get_by_label("Find a run").fill(words)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator(".runs li")).to_have_count(found)
    look(page, "runs")

    page.locator("#run-nightly a").click()
    expect(page.locator(".title .pill.warn")).to_have_text("done, 4 failed")
    reasons = ["cannot parse version-1.py", "cannot parse version-2.py", "timeout (2 seconds)", "cannot parse flaky"]
    expect(page.locator("#failures dd")).to_contain_text(reasons)
    expect(page.locator("li .why")).to_contain_text(reasons)
    assert page.locator(".job a").evaluate_all("names => names.every(it => it.scrollWidth <= it.clientWidth)")
    bars = page.locator(".timeline li", has_text="flaky").locator(".bar").all()
    titles = [bar.get_attribute("aria-label").partition(":")[0] for bar in bars]
    assert titles == ["Attempt 1", "Attempt 1, retry 1", "Attempt 1, retry 2"]
    look(page, "failures")
    page.get_by_role("link", name="Failed 4").click()
    page.wait_for_url("**state=failed*")
    page.get_by_label("Find a job").fill("m ")
    page.keyboard.press("Enter")
    expect(page.locator(".job")).to_have_text([f"{LONG}-1.py", f"{LONG}-2.py", "slow"])

    monkeypatch.setattr(export, "MAX_LAUNCHES", 4)
    (report := cli.cwd / "report.html").write_bytes(export.report(runs.find("nightly")))
    page.goto(f"file://{report}")
    expect(page.locator("details.card > summary .pill")).to_have_text(["crashed", "crashed", "timeout", "crashed"])
    page.locator("#failures").get_by_role("link", name="slow").click()
    expect(page.locator(".said", has_text="waiting for the database")).to_be_visible()
    look(page, "report")


def test_a_launch_shows_any_output_follows_its_job_and_can_cancel(cli, site, page):
    script = """
        gate() { until [ -e $1 ]; do sleep 0.05; done; }
        [ -e fail ] && gate never
        printf 'fetching' >&2; gate bar; printf '\\r10%%'; gate fail; exit 1
    """
    cli("run", write_flow(cli, ONE_JOB), "--id", "r", "--worker", shell_worker(cli, script), "--detach")
    page.goto(site.url("/runs/r"))
    expect(page.locator(".tile", has_text="Launches")).to_have_text(re.compile(r"Launches\s+1\s+1 under way"))
    page.locator(".bar").click()
    expect(page.locator(".said")).to_have_text("fetching")
    (cli.cwd / "bar").touch()
    expect(page.locator(".said")).to_have_text("10%")
    (cli.cwd / "fail").touch()
    expect(page.locator("#attempts a")).to_contain_text(["1. crashed", "2. running"])
    look(page, "launch")
    cli("cancel", "r")
    expect(page.locator("#attempts a")).to_contain_text(["1. crashed", "2. cancelled"])

    cli("resume", "r", "--detach")
    page.get_by_role("button", name="Cancel the run").click()
    expect(page.get_by_role("status")).to_have_text("r is cancelled.")
    expect(page.locator("#resume .primary")).to_be_visible()


def test_an_orphans_bars_and_time_stop_where_its_worker_did(cli, site, page):
    worker = shell_worker(cli, "touch began; until [ -e end ]; do sleep 0.05; done; sleep 0.3")
    controller = cli.start("run", write_flow(cli, ONE_JOB), "--id", "r", "--worker", worker)
    wait_until((cli.cwd / "began").exists)
    cli.kill(controller)
    (cli.cwd / "end").touch()
    page.goto(site.url("/runs/r"))
    expect(page.locator(".bar span")).to_have_text("unsettled")
    look(page, "orphan")

    def times():
        return [page.locator(it).text_content() for it in (".bar small", ".tile:last-child b")]

    before = times()
    assert all(float(re.match(r"[\d.]+", it)[0]) >= 0.3 for it in before)
    page.wait_for_event("response")  # The next update, seconds later.
    page.reload()
    assert times() == before


def test_an_outage_and_a_blocked_worker_say_what_they_wait_for(cli, site, page, scripted_worker):
    acts = [Act(fail="outage"), Act(fail="login"), Act(fail="limit", resets_at=time.time() + 7200)]
    cli("run", write_flow(cli, ONE_JOB), "--id", "r", "--worker", scripted_worker({"work": acts}).name, code=3)
    page.goto(site.url("/runs/r"))
    expect(page.locator(".bar.held span")).to_have_text(["outage", "blocked"])
    expect(page.locator("#blocker .command")).to_have_text("scripted login && inspan resume r")
    expect(page.locator(".actions .primary")).to_have_count(0)
    look(page, "blocked")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#blocker")).to_contain_text(re.compile("Waiting until.*usage limit.*by itself", re.DOTALL))
    look(page, "limit")
    page.locator(".bar").first.click()
    expect(page.get_by_label("Verdict")).to_contain_text("The provider failed. No attempt was spent")
    look(page, "outage")


def test_a_real_clis_conversation_has_its_tool_calls(cli, site, page, tmp_path):
    turns = [Turn("I will count first.", shell="seq 12"), Turn(read=str(cli.cwd / "flow.py")), "There are twelve."]
    with ModelServer(lambda request: turns) as server:
        cli.env |= agent_env(tmp_path / "user", server, TOOLS)
        cli("run", write_flow(cli, ONE_JOB), "--id", "r", "--worker", "claude")
    page.goto(site.url("/runs/r"))
    page.locator(".bar").click()
    expect(page.locator(".tool_call .who")).to_have_text(["Bash", "Read"])
    expect(page.locator(".tool_call .said")).to_contain_text(["seq 12", "flow.py"])
    expect(page.locator(".message .said")).to_have_text(["I will count first.", "There are twelve."])
    page.get_by_text("12 lines of output").click()
    expect(page.locator(".tool_result .said").first).to_be_visible()
    look(page, "conversation")


def test_a_launch_on_a_remote_host_names_it_and_shows_its_output(cli, site, page, cluster):
    cli.env |= cluster.s3.client_env
    flags = ("--temporal", cluster.server.address, "--blobs", f"{cluster.s3.url}/page")
    status = cli("run", write_flow(cli, ONE_JOB), "--id=r", "--worker=cmd:echo from afar", *flags, "--json").json
    page.goto(site.url("/runs/r"))
    page.locator(".bar").click()
    expect(page.locator(".facts li").last).to_have_text(f"on {status['jobs'][0]['launches'][0]['host']}")
    expect(page.locator(".said")).to_have_text("from afar")
    look(page, "remote")


def test_a_github_lane_is_approved_and_links_to_its_pull_request(page, project, github):  # noqa: F811
    project.start("--issue", github.add_issue("Add a feature"), "--until", "pr", "--approve", code=3)
    site = Site(project.cli)
    page.goto(site.url("/runs/one/decision", name="approve"))
    expect(page.locator(".file", has_text="pull-request.md")).to_contain_text("Closes #1")
    look(page, "github-approval")
    page.get_by_role("button", name="Yes").click()
    expect(page.locator(".title .pill")).to_have_text("done")
    expect(page.locator(".stages b").last).to_have_text("pr")
    expect(page.locator("#lane .facts a")).to_have_attribute("href", runs.find("one").value()["pr"]["url"])
    look(page, "github-lane")
