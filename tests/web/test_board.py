"""A backlog on the page and in its report."""

from backlog.night import Night, writes
from lane.conftest import project  # noqa: F401 (a fixture)
from playwright.sync_api import expect
from web.looking import look

from inspan.testing import Act

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_backlog_is_a_board_with_each_tasks_evidence(project, site, page):  # noqa: F811
    night = Night(project)
    night.add("sessions", "approve: true", text="Keep sessions in the database", build=writes("sessions", cost=0.4))
    night.add("login", "after: sessions", text="Add a login page", build=writes("login", hold=True))
    night.add(MARKUP, text=MARKUP, build=Act(problem=f"No {MARKUP}"))
    night.add("slow", text="Speed the search up", build=Act(problem="Too slow.", hold=True))
    controller = night.cli.start(*night.command("--until", "merge"))
    night.worker.wait_for("slow/*")

    def column(name):
        return page.get_by_label(name, exact=True).locator(".card b")

    page.goto(site.url("/runs/night"))
    expect(column("Stopped")).to_have_text([MARKUP, "sessions"])
    expect(column("To do")).to_have_text(["login"])
    expect(column("At work")).to_have_text(["slow"])
    page.locator("#board .after").click()
    expect(page.locator("#task .added")).to_have_text("+good")
    expect(page.locator("#task .command").first).to_contain_text("inspan answer night sessions/approve")
    look(page, "board")

    night.cli("answer", "night", "sessions/approve", "yes")
    expect(column("Shipped")).to_have_text(["sessions"])
    expect(column("At work")).to_have_text(["login", "slow"])
    night.cli("cancel", "night")
    night.cli.finish(controller, code=130)

    report = site.get("/runs/night/report").text
    assert MARKUP not in report and "+good" in report
    page.goto("about:blank")
    page.set_content(report)
    page.locator("#board .after").click()
    expect(page.locator("#task-2 .added")).to_be_visible()
