"""Release 0.1.0, taken from the history, on one side of the queue, and this code on the other."""

import subprocess

from support import is_alive, wait_until
from temporal.helpers import HELD, launches, outcomes


def test_its_launches_are_adopted_and_its_host_refuses_new_ones_by_name(site, release):
    cli = site.cli
    [old] = site.hosts("old", env=release)
    controller = cli.start(*site.words(HELD, "jobs=2", "-j", 2), env=release, stderr=subprocess.DEVNULL)
    finisher, told = site.starts(2)
    cli.kill(controller)

    controller = cli.start("resume", "r", "--json")
    wait_until(lambda: all(it["adopted"] for it in launches(cli.status("r"))), "adoption")
    cli("tell", "r", "--job", told.job, "Use tabs.")
    wait_until(lambda: not is_alive(told.pid), "a heartbeat to bring the stop")
    site.release()
    status = cli.finish(controller, code=3).json
    assert "on the host old: a newer inspan wrote this launch" in status["blocker"]["message"]

    old.kill()
    site.hosts("new")
    status = cli("resume", "r", "--json").json
    assert finisher.launch in status["value"] and "lost" not in outcomes(status)
    assert [it.host for it in site.starts()] == ["old", "old", "new"]


def test_its_controller_is_served_by_a_new_host(served, release):
    cli = served.cli
    cli.env |= release
    controller = served.start(HELD, "jobs=2", "--lost-after", 20)
    finisher, stayer = served.starts(2)
    served.release(finisher.launch)
    wait_until(lambda: "accepted" in outcomes(cli.status("r")))
    cli("cancel", "r")
    assert not is_alive(stayer.pid)
    assert sorted(outcomes(cli.finish(controller, code=130).json)) == ["accepted", "cancelled"]
