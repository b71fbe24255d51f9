"""What a launch on a healthy cluster takes with it and brings back."""

import asyncio
import base64
import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import PATIENCE, is_alive, wait_until
from temporal.helpers import HELD, launches, outcomes
from web.serving import Site as Page

from inspan import Command, Job, open_run, runs
from inspan.launch.temporal import TemporalLauncher

FILES = """
import os, sys
from pathlib import Path
from inspan import Command, Job

COPY = '''
cp -a "$INSPAN_IN"/. "$INSPAN_OUT"; cat "$INSPAN_PROMPT_FILE" > "$INSPAN_OUT/prompt"
ln -s "$INSPAN_OUT/prompt" "$INSPAN_OUT/alias"; echo "$INSPAN_IN"; ls -A | wc -l; pwd; echo grumble >&2
'''

async def main(run):
    worker = Command(["sh", "-c", COPY], env={"TOKEN": "private-variable"})
    result = await run.do(Job("copy", "private-prompt", worker=worker, inputs={"tree": Path("tree")}))
    return result.text.split()
"""


def test_files_go_and_return_through_the_store_alone(served, cluster):
    cli = served.cli
    tree = {"a/b/deep.txt": b"private-input", "empty": b"", os.fsdecode(b"caf\xe9"): os.urandom(3 * 2**20)}
    for name, content in tree.items():
        (cli.cwd / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (cli.cwd / "tree" / name).write_bytes(content)
    (cli.cwd / "tree/empty").chmod(0o755)
    (cli.cwd / "files.py").write_text(FILES)

    status = cli("run", "files.py", *served.flags, "--json").json

    [launch] = launches(status)
    folder, (inputs, entries, workdir) = Path(launch["dir"]), status["value"]
    host = next(host for host in cluster.hosts if host.name == launch["host"])
    assert Path(inputs).is_relative_to(host.folder) and Path(workdir).is_relative_to(host.folder) and entries == "0"
    assert {name: (folder / "out/tree" / name).read_bytes() for name in tree} == tree
    assert os.access(folder / "out/tree/empty", os.X_OK)
    assert (folder / "out/prompt").read_text() == "private-prompt"
    assert (folder / "stderr").read_text() == "grumble\n"
    wait_until(lambda: not Path(inputs).exists(), "the host to clear the launch away")

    history = served.temporal("workflow", "show", "--workflow-id", launch["id"])
    payloads = b"".join(map(base64.b64decode, re.findall(r'"data": "([^"]+)"', history)))
    assert launch["id"].encode() in payloads and b"private" not in payloads and len(payloads) < 2000
    events = [event.get("activityTaskScheduledEventAttributes") for event in json.loads(history)["events"]]
    [activity] = filter(None, events)
    assert (activity["activityId"], activity["retryPolicy"]["maximumAttempts"]) == (launch["id"], 1)


def test_a_shared_folder_is_left_empty(served):
    served.blobs = "shared"
    status = served.run("echo one; sleep 0.6; echo two", "jobs=3")
    assert status["value"] == ["one\ntwo"] * 3
    assert list((served.cli.cwd / "shared").iterdir()) == []


def test_logs_status_and_the_page_follow_a_running_launch(served):
    controller = served.start(f"echo early; {HELD}")
    [start] = served.starts(1)
    follower = served.cli.start("logs", "r", "j0", "-f")
    assert any(b"early" in line for line in follower.stdout)
    [launch] = launches(served.cli.status("r"))
    assert (launch["outcome"], launch["host"]) == (None, start.host)
    page = Page(served.cli).get(f"/runs/r/launches/{start.launch}").text
    assert f"<li>on {start.host}</li>" in page and ">early<" in page
    served.release()
    assert served.cli.finish(controller).json["value"] == [f"early\n{start.launch}"]
    assert start.launch.encode() in follower.stdout.read()


def test_a_message_reaches_a_host_and_attach_is_refused(served):
    told = 'grep -q "Use tabs" "$INSPAN_PROMPT_FILE" && grep -h early "$INSPAN_PROMPT_FILE" "$INSPAN_OUT/a" && exit'
    controller = served.start(f'{told}; echo early | tee "$INSPAN_OUT/a"; touch "$NOTES/begun"; {HELD}')
    wait_until((served.notes / "begun").exists)
    assert "works on a cluster" in served.cli("attach", "r", code=64).err
    served.cli("tell", "r", "Use tabs.")
    status = served.cli.finish(controller).json
    assert (outcomes(status), status["value"]) == (["interrupted", "accepted"], ["You said: early\nearly"])


async def test_a_programs_runs_can_share_a_launcher(served, tmp_path):
    launcher = TemporalLauncher(served.server.address, tmp_path / "blobs")

    async def drive(name, script):
        async with open_run(tmp_path / name, launcher=launcher) as run:
            return await run.do(Job("work", "Go.", worker=Command(["sh", "-c", served.noted(script)])))

    slow = asyncio.create_task(drive("slow", HELD))
    [start] = await asyncio.to_thread(served.starts, 1)
    await drive("quick", "true")
    served.release()
    assert (await asyncio.wait([slow], timeout=PATIENCE))[0]
    assert slow.result().launch == start.launch
    assert [launch["host"] for launch in runs.find(tmp_path / "slow").launches()] == [start.host]


def test_cancel_ends_the_remote_worker_and_a_queued_launch_never_runs(site):
    site.hosts("solo", flags=["--slots", 1])
    controller = site.start(f"echo begun; {HELD}", "jobs=2")
    [start] = site.starts(1)
    wait_until(lambda: len(launches(site.cli.status("r"))) == 2)
    site.cli("cancel", "r")
    assert not is_alive(start.pid)
    status = site.cli.finish(controller, code=130).json
    assert outcomes(status) == ["cancelled"]
    assert Path(launches(status)[0]["dir"], "stdout").read_text() == "begun\n"
    site.release()
    site.cli("resume", "r")
    assert len(site.starts()) == 3


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ('ln -s "$INSPAN_PROMPT_FILE" "$INSPAN_OUT/a"', "a link out of the output folder"),
        ('rmdir "$INSPAN_OUT"; touch a; ln -s "$PWD" "$INSPAN_OUT"', "replaced by a link"),
        ('echo no way > "$INSPAN_PROBLEM"', "no way"),
    ],
)
def test_the_core_judges_what_a_host_sends_back(served, script, reason):
    assert reason in served.run(script, "outputs=true", code=1)["blocker"]["message"]


def test_a_host_maps_the_work_directory(site):
    (site.folder / "clone/sub").mkdir(parents=True)
    (site.folder / "other").mkdir()
    site.hosts("solo", flags=["--workdir", site.folder / "clone", "--workdir", f"/theirs={site.folder}/other"])
    (site.cli.cwd / "where.py").write_text(
        "from inspan import Command, Job\n"
        "async def main(run):\n"
        "    places = [None, 'sub', '/theirs', '/usr']\n"
        "    jobs = [Job(str(it), 'Go.', worker=Command(['pwd']), workdir=it) for it in places]\n"
        "    return [result.text.strip() for result in await run.all(jobs)]\n"
    )
    value = site.cli("run", "where.py", *site.flags, "--workdir", "/only/on/hosts", "--json").json["value"]
    assert value == [*(f"{site.folder}/{name}" for name in ("clone", "clone/sub", "other")), "/usr"]


def test_a_work_directory_that_a_host_lacks_is_a_blocker(served):
    status = served.run("true", "--workdir", "/no/such/place", code=3)
    assert re.search(r"on the host host-.: the work directory /no/such/place", status["blocker"]["message"])
    assert status["usage"]["launches"] == 0


def test_a_500_mb_output_arrives_whole_in_bounded_memory(site):
    [host] = site.hosts("solo")
    controller = site.start('head -c 500000000 /dev/urandom | tee "$INSPAN_OUT/a" | sha256sum', "outputs=true")
    peaks = {}

    def has_ended():
        for pid in (controller.pid, host.process.pid):
            with suppress(OSError, TypeError, psutil.Error):
                peaks[pid] = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000
        return controller.poll() is not None

    wait_until(has_ended)
    status = site.cli.finish(controller).json
    output = Path(launches(status)[0]["dir"], "out/a")
    with output.open("rb") as file:
        assert hashlib.file_digest(file, "sha256").hexdigest() == status["value"][0].split()[0]
    assert output.stat().st_size == 500_000_000
    output.unlink()
    assert len(peaks) == 2 and max(peaks.values()) < 300, peaks
