"""Controllers, hosts, servers and links that die in the middle of a run."""

import json
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from lane.project import Project
from released import assert_pinned
from support import is_alive, wait_until
from temporal.helpers import HELD, launches, outcomes

LOST_AFTER = ("--lost-after", 10)
NO_HEARTBEATS = ("--lost-after", "1h")
JOB_AND_COMMAND = """
from inspan import Command, Job
from inspan.workspace import worktree

async def main(run, script: str, jobs: int):
    async with worktree(run) as tree:
        work = [run.do(Job(f"j{n}", "Go.", worker=Command(["sh", "-c", script]))) for n in range(jobs)]
        await run.gather(*work, run.exec(f"INSPAN_JOB=command; {script}", name="look", workdir=tree.path))
"""


def test_200_jobs_outlive_the_controller_a_host_the_server_and_a_cable(own_site, cluster):
    site = own_site(s3=cluster.s3)
    cli, cable, slots = site.cli, site.relay(), ["--slots", 4]
    killed, _ = site.hosts("killed", "steady", flags=slots)
    site.hosts("cut", flags=slots, address=cable.address)

    def held_after(count):
        """Let that many launches start, then hold one in every slot of every host that still takes them."""
        site.release()
        site.starts(count)
        (site.notes / "go").unlink()

    def running_on(host):
        return [start for start in site.starts() if start.host == host and is_alive(start.pid)]

    def when_busy(*hosts):
        wait_until(lambda: all(len(running_on(host)) == 4 for host in hosts), f"{hosts} to be full")

    controller = site.start(HELD, "jobs=200", "-j", 16, "--lost-after", 12)
    held_after(30)
    when_busy("killed", "steady", "cut")
    cli.kill(controller)
    controller = cli.start("resume", "r", "--json", stderr=(site.folder / "progress").open("w"))

    held_after(70)
    when_busy("killed")
    killed.kill()

    held_after(110)
    when_busy("steady", "cut")
    site.server.kill()
    site.server.start()
    site.server.ready()

    held_after(150)
    when_busy("cut")
    cable.cut()
    wait_until(lambda: not running_on("cut"), "its leases to run out")
    site.release()
    status = cli.finish(controller).json

    accepted = [[it["id"] for it in job["launches"] if it["outcome"] == "accepted"] for job in status["jobs"]]
    assert accepted == [[launch] for launch in status["value"]] and len(accepted) == 200
    others = [launch for launch in launches(status) if launch["outcome"] != "accepted"]
    assert {(launch["outcome"], launch["host"]) for launch in others} == {("lost", "killed"), ("lost", "cut")}
    runs = Counter(start.launch for start in site.starts())
    assert set(runs.values()) == {1} and runs.keys() <= {launch["id"] for launch in launches(status)}
    assert any(launch["adopted"] and launch["outcome"] == "accepted" for launch in launches(status))


def test_a_cut_off_host_stops_its_worker_and_what_it_finished_in_time_is_kept(site):
    cable = site.relay()
    site.hosts("cut", flags=["--slots", 2], address=cable.address)
    controller = site.start(HELD, "jobs=2", *LOST_AFTER)
    finisher, stayer = site.starts(2)
    site.hosts("spare")
    site.release(finisher.launch)
    cable.cut()
    wait_until(lambda: not is_alive(stayer.pid), "its lease to run out")
    cable.mend()
    site.release()
    status = site.cli.finish(controller).json
    ended = {it["id"]: it["outcome"] for it in launches(status)}
    assert (ended[finisher.launch], ended[stayer.launch], len(ended)) == ("accepted", "lost", 3)


def test_a_silent_host_loses_its_own_launches_and_its_late_result_is_refused(site):
    site.blobs = str(site.folder / "blobs")
    killed, frozen, _ = site.hosts("killed", "frozen", "steady", flags=["--slots", 2])
    controller = site.start(HELD, "jobs=6", "-j", 6, *LOST_AFTER)
    starts = site.starts(6)
    on = {name: [it for it in starts if it.host == name] for name in ("killed", "frozen", "steady")}

    def pulse_of(host):
        [pulse] = [json.loads(it.read_text()) for it in Path(site.blobs).glob(f"*/*/*.pulse.{host}")] or [None]
        return pulse and pulse["launches"] == sorted(it.launch for it in on[host]) and pulse

    for host in on:
        assert_pinned("hosts-roster", wait_until(lambda: pulse_of(host), "one pulse for both"))  # noqa: B023
    site.hosts("spare")
    killed.kill()
    frozen.process.send_signal(signal.SIGSTOP)
    site.release(on["frozen"][0].launch)
    retried = site.starts(7)[6]
    assert not any(is_alive(it.pid) for it in starts if it.job == retried.job)
    site.starts(10)
    frozen.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "exit code 0 (the cluster no longer waits" in frozen.log, "its late result")
    site.release()
    status = site.cli.finish(controller).json
    assert {it["id"]: it["reason"] for it in launches(status) if it["outcome"] != "accepted"} == {
        it.launch: f"the host {it.host} went silent" for it in on["killed"] + on["frozen"]
    }
    assert set(status["value"]) == {it.launch for it in on["steady"] + site.starts()[6:]}
    assert not list(Path(site.blobs).glob("*/*/*.pulse.killed"))


@pytest.mark.parametrize("keeps_state", [True, False])
def test_an_outage_longer_than_lost_after_repeats_nothing(own_site, keeps_state):
    site = own_site(keeps_state=keeps_state)
    site.hosts("solo")
    controller = site.start(HELD, "jobs=2", "--lost-after", 8)
    during, after = site.starts(2)
    site.server.kill()
    site.release(during.launch)
    pleas = Path(site.blobs).glob
    wait_until(lambda: any(pleas(f"*/from-hosts/{after.launch}.plea.6")), "the lease to be renewed many times")
    assert Counter(outcomes(site.cli.status("r"))) == {"accepted": 1, None: 1}
    site.server.start()
    site.server.ready()
    site.release()
    assert outcomes(site.cli.finish(controller).json) == ["accepted"] * 2
    assert len(site.starts()) == 2


def test_heartbeats_keep_a_launch_while_the_store_is_away_and_its_cut_off_controller_pauses(site):
    site.blobs = str(site.folder / "blobs")
    site.hosts("solo")
    cable = site.relay()
    controller = site.start(HELD, *LOST_AFTER, "--temporal", cable.address)
    [start] = site.starts(1)
    wait_until(lambda: any(site.cli.home.glob("runs/r/launches/*/host")))
    away = Path(site.blobs).rename(site.folder / "away")
    cable.cut()
    status = site.cli.finish(controller, code=3).json
    assert f"cannot reach the Temporal cluster at {cable.address}" in status["blocker"]["message"]
    cable.mend()
    away.rename(site.blobs)
    site.release()
    assert site.cli("resume", "r", "--json").json["value"] == [start.launch]


def test_a_launch_that_never_reached_the_server_runs_once_after_a_resume(site):
    site.hosts("solo")
    cable = site.relay()
    cable.cut()
    controller = site.start("echo done", "--temporal", cable.address)
    wait_until(lambda: any(site.cli.home.glob("runs/r/launches/*/ticket.json")))
    site.cli.kill(controller)
    cable.mend()
    assert outcomes(site.cli("resume", "r", "--json").json) == ["accepted"]
    assert len(site.starts()) == 1


def test_a_result_that_was_damaged_in_the_store_is_not_accepted(served):
    served.blobs = str(served.folder / "blobs")
    controller = served.start(f'{HELD}; echo intact > "$INSPAN_OUT/a"', "outputs=true")
    served.starts(1)
    served.cli.kill(controller)
    served.release()
    parcel = wait_until(lambda: next(Path(served.blobs).glob("*/from-hosts/*.ended.*[!~]"), None))
    parcel.write_bytes(parcel.read_bytes().replace(b"intact", b"broken"))
    lost, accepted = launches(served.cli("resume", "r", "--json").json)
    assert lost["outcome"] == "lost" and "does not match its hash" in lost["reason"]
    assert Path(accepted["dir"], "out/a").read_text() == "intact\n"


def test_a_host_drains_on_sigterm_and_stops_its_workers_on_the_second(site):
    [host] = site.hosts("leaving", flags=["--slots", 2])
    controller = site.start(HELD, "jobs=3")
    finisher, stayer = site.starts(2)
    host.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "draining" in host.log)
    site.release(finisher.launch)
    wait_until(lambda: "accepted" in outcomes(site.cli.status("r")))
    site.hosts("staying")
    assert site.starts(3)[2].host == "staying" and is_alive(stayer.pid)
    host.process.send_signal(signal.SIGTERM)
    assert host.process.wait(120) == 0 and not is_alive(stayer.pid)
    site.release()
    status = site.cli.finish(controller).json
    assert Counter((it["outcome"], it["host"]) for it in launches(status)) == {
        ("accepted", "leaving"): 1,
        ("lost", "leaving"): 1,
        ("accepted", "staying"): 2,
    }


def test_taking_over_and_cancelling_stop_jobs_and_commands_that_have_no_controller(site):
    cli, cable = site.cli, site.relay()
    Project(cli, None).commit({"flow.py": JOB_AND_COMMAND})
    site.hosts("solo", flags=["--slots", 6], address=cable.address)
    controller = site.start(HELD, "jobs=2", *NO_HEARTBEATS)
    first = site.starts(3)
    cli.kill(controller)

    elsewhere = ("resume", "r", "--blobs", f"{site.blobs}-other")
    assert "3 of this run's launches began at" in cli(*elsewhere, code=64).err
    controller = cli.start(*elsewhere, "--take-over", stderr=subprocess.DEVNULL)
    wait_until(lambda: not any(is_alive(it.pid) for it in first), "them to be stopped")
    second = site.starts(6)[3:]
    cli.kill(controller)

    cable.cut()  # So a stop can come only through the store.
    cli("cancel", "r")
    assert not any(is_alive(it.pid) for it in second)
    assert outcomes(cli.status("r")) == ["lost", "cancelled"] * 2
    running = f"ExecutionStatus='Running' AND WorkflowId IN {tuple(it.launch for it in first + second)}"
    wait_until(lambda: not json.loads(site.temporal("workflow", "list", "--query", running)), "workflows to be closed")


def test_a_host_clears_what_a_killed_one_left_long_ago(site):
    rooms = site.folder / "solo/state/host"
    for name, age in (("old", 2 * 86_400), ("recent", 60)):
        (rooms / name).mkdir(parents=True)
        (rooms / name / "lease").touch()
        os.utime(rooms / name / "lease", (time.time() - age,) * 2)
    [host] = site.hosts("solo")
    assert [room.name for room in rooms.iterdir()] == ["recent"]
    host.process.terminate()
    assert host.process.wait(120) == 0
