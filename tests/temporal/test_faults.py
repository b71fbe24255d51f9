"""Controllers, hosts, servers and links that die in the middle of a run."""

import os
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from support import is_alive, wait_until
from temporal.helpers import HELD, launches, outcomes

LOST_AFTER = ("--lost-after", 10)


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
    site.release()
    status = cli.finish(controller).json

    accepted = [[it["id"] for it in job["launches"] if it["outcome"] == "accepted"] for job in status["jobs"]]
    assert accepted == [[launch] for launch in status["value"]] and len(accepted) == 200
    others = [launch for launch in launches(status) if launch["outcome"] != "accepted"]
    assert {(launch["outcome"], launch["host"]) for launch in others} == {("lost", "killed"), ("lost", "cut")}
    runs = Counter(start.launch for start in site.starts())
    assert set(runs.values()) == {1} and runs.keys() <= {launch["id"] for launch in launches(status)}
    assert any(launch["adopted"] and launch["outcome"] == "accepted" for launch in launches(status))


def test_a_cut_off_host_stops_its_worker_and_its_late_result_is_refused(site):
    cable = site.relay()
    [host] = site.hosts("cut", flags=["--slots", 2], address=cable.address)
    controller = site.start(HELD, "jobs=2", *LOST_AFTER)
    finisher, stayer = site.starts(2)
    site.hosts("spare")
    cable.cut()
    site.release(finisher.launch)
    site.starts(4)
    assert not is_alive(stayer.pid)
    cable.mend()
    wait_until(lambda: host.log.count("no longer waits") == 2, "the cluster to refuse both answers")
    site.release()
    status = site.cli.finish(controller).json
    assert outcomes(status) == ["lost", "accepted"] * 2
    assert finisher.launch not in status["value"]


def test_the_keepers_of_a_killed_host_end_their_workers_before_the_retry(site):
    [host] = site.hosts("killed")
    controller = site.start(HELD, *LOST_AFTER)
    [first] = site.starts(1)
    site.hosts("spare")
    host.kill()
    site.starts(2)
    assert not is_alive(first.pid)
    site.release()
    lost, accepted = launches(site.cli.finish(controller).json)
    assert (lost["outcome"], lost["reason"]) == ("lost", "the host killed went silent")
    assert (accepted["outcome"], accepted["host"]) == ("accepted", "spare")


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


def test_a_controller_that_is_cut_off_pauses_and_a_resume_adopts_its_launch(site):
    site.blobs = str(site.folder / "blobs")  # Unlike a prefix in S3, its folders could be tidied away too soon.
    site.hosts("solo")
    cable = site.relay()
    controller = site.start(HELD, *LOST_AFTER, "--temporal", cable.address)
    [start] = site.starts(1)
    cable.cut()
    status = site.cli.finish(controller, code=3).json
    assert f"cannot reach the Temporal cluster at {cable.address}" in status["blocker"]["message"]
    cable.mend()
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


def test_taking_over_stops_the_launches_that_it_gives_up(served):
    controller = served.start(HELD, "--lost-after", "1h")  # No lease runs out.
    [start] = served.starts(1)
    served.cli.kill(controller)
    elsewhere = ("resume", "r", "--blobs", f"{served.blobs}-other", "--json")
    assert "--take-over" in served.cli(*elsewhere, code=64).err
    resumed = served.cli.start(*elsewhere, "--take-over")
    wait_until(lambda: not is_alive(start.pid), "its worker to be stopped")
    served.release()
    assert outcomes(served.cli.finish(resumed).json) == ["lost", "accepted"]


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
