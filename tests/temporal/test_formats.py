"""What a controller and a host exchange. As a script, with a target folder, this makes a release's fixture."""

import base64
import hashlib
import inspect
import json
import shutil
import socket
import sys
import tarfile
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from cluster import Temporal
from lane.project import Project
from released import assert_pinned, freeze, thaw
from support import Cli, wait_until
from temporal.helpers import HELD, Site, launches, outcomes
from temporalio.client import Client, WorkflowHistory
from temporalio.worker import Replayer, Worker

from inspan.core.model.folder import LaunchFolder
from inspan.launch import temporal
from inspan.launch.temporal.protocol import LaunchWorkflow

RELEASES = sorted(Path(__file__).with_name("released").glob("*"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def label_of(archive):
    with tarfile.open(archive) as tar:
        return json.load(tar.extractfile(".label.json"))


def receipt_of(site, launch):
    events = json.loads(site.temporal("workflow", "show", "--workflow-id", launch))["events"]
    completed = next(filter(None, (it.get("activityTaskCompletedEventAttributes") for it in events)), None)
    return completed and json.loads(base64.b64decode(completed["result"]["payloads"][0]["data"]))


def finish_unseen(site, jobs=1):
    """Launches that end while their controller is dead. Returns the run's folder in the store."""
    script = f'echo early; {HELD} > /dev/null; echo piece; sleep 1; echo made > "$INSPAN_OUT/a"; echo rest'
    controller = site.start(script, f"jobs={jobs}")
    logs = site.cli.home.glob
    wait_until(lambda: [path.read_text() for path in logs("runs/r/launches/*/stdout")] == ["early\n"] * jobs)
    site.cli.kill(controller)
    site.release()
    [store] = Path(site.blobs).iterdir()
    wait_until(lambda: len(list(store.glob("from-hosts/*.ended.*[!~]"))) == jobs)
    return store


def test_the_public_names():
    assert temporal.__all__ == ["TemporalLauncher"]
    parameters = inspect.signature(temporal.TemporalLauncher).parameters.values()
    signature = inspect.Signature([it.replace(annotation=it.empty) for it in parameters])
    assert str(signature) == "(address, blobs, *, queue=None, lost_after=None, workdir=None, send=())"


def test_the_fields_are_pinned_and_a_controller_leaves_a_newer_launch_alone(served):
    """A change to these fields needs a new `protocol.VERSION`."""
    served.blobs = str(served.folder / "blobs")
    store = finish_unseen(served)
    [path] = served.cli.home.glob("runs/r/launches/*/ticket.json")
    ticket, [request], [ending] = json.loads(path.read_text()), store.glob("to-hosts/*"), store.glob("*/*.ended.*")

    receipt = wait_until(lambda: receipt_of(served, ticket["launch"]))

    path.write_text('{"version": 3}')
    refused = served.cli("resume", "r", "--json", code=3).json
    assert "a newer inspan wrote this launch" in refused["blocker"]["message"]
    exchanged = {"ticket": ticket, "request": label_of(request), "ending": label_of(ending)}

    path.write_text(json.dumps(ticket))
    assert [it["version"] for it in exchanged.values()] == [2, 2, 1]
    assert outcomes(served.cli("resume", "r", "--json").json) == ["accepted"]
    assert_pinned("hosts-protocol", exchanged | {"receipt": receipt}, opaque=["env"])


def test_a_confined_request_is_pinned(site):
    site.blobs = str(site.folder / "blobs")
    site.start("true", "--sandbox", "--allow-host", "example.com")
    [request] = wait_until(lambda: list(Path(site.blobs).glob("*/to-hosts/*[!~]")))
    assert_pinned("hosts-policy", label_of(request)["policy"])


def test_a_request_that_names_a_commit_is_pinned(cli, site):
    site.blobs, project = str(site.folder / "blobs"), Project(cli, None)
    cli.start("lane", "start", "Task", "--verify", "true", "--worker", "cmd:true", *site.flags)
    [request] = wait_until(lambda: list(Path(site.blobs).glob("*/to-hosts/*[!~]")))
    label = label_of(request)
    assert (label["version"], label["checkout"]["source"]["commit"]) == (2, project.first)
    assert_pinned("hosts-checkout", label["checkout"], opaque=["refs", "author", "heads", "histories"])


async def test_a_host_refuses_a_newer_ticket_whatever_its_shape(cluster):
    client = await Client.connect(cluster.address)
    async with Worker(client, task_queue="newer", workflows=[LaunchWorkflow]):
        ticket = {"version": 3, "launch": ["another", "shape"]}
        receipt = await client.execute_workflow(
            LaunchWorkflow.run, args=["inspan", ticket], id="newer", task_queue="newer"
        )
    assert receipt.archive is None and "a newer inspan wrote this launch, in format 3" in receipt.trouble


@each_release
async def test_a_releases_workflow_replays(release):
    [path] = release.glob("*.history.json")
    history = WorkflowHistory.from_json(path.name.partition(".")[0], path.read_text())
    await Replayer(workflows=[LaunchWorkflow]).replay_workflow(history)


@each_release
async def test_a_releases_launches_are_collected_however_far_apart_they_are_adopted(release, cluster, tmp_path):
    run, blobs = tmp_path / "run", tmp_path / "blobs"
    store = blobs / hashlib.sha256(bytes(run)).hexdigest()[:16]
    thaw(release / "launches", run / "launches", {"store": store})
    shutil.copytree(release / "from-hosts", store / "from-hosts")
    first, second = map(LaunchFolder, run.glob("launches/*"))
    launcher = temporal.TemporalLauncher(cluster.address, blobs, lost_after=2)
    try:
        for folder in (first, second):
            exit = await launcher.adopt(folder)
            assert (exit.end, exit.code) == ("exited", 0)
            assert (folder.stdout.read_text(), (folder.outputs / "a").read_text()) == ("early\npiece\nrest\n", "made\n")
            wait_until(lambda: not any(store.glob(f"*/{folder.id}*")), "its blobs to go")  # noqa: B023
    finally:
        await launcher.close()


def make_fixture(target):
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        server = stack.enter_context(closing(Temporal(folder / "temporal"))).ready()
        site = Site(stack.enter_context(closing(Cli(folder))), folder, stack, server, None)
        site.hosts("solo")
        store = finish_unseen(site, jobs=2)
        shutil.rmtree(target, ignore_errors=True)
        freeze(site.cli.home / "runs/r/launches", target / "launches", {"store": store})
        shutil.copytree(store / "from-hosts", target / "from-hosts")
        launch = launches(site.cli("resume", "r", "--json").json)[0]["id"]
        history = site.temporal("workflow", "show", "--workflow-id", launch)
        (target / f"{launch}.history.json").write_text(history.replace(f"@{socket.gethostname()}", "@machine"))


if __name__ == "__main__":
    make_fixture(Path(sys.argv[1]))
