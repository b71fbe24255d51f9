"""A cluster that cannot take a launch says why, and spends nothing."""

import asyncio
import json

import pytest
from cluster import LOOPBACK, free_ports
from support import wait_until
from temporal.helpers import HELD, launches, outcomes
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker


def assert_blocked(status, message):
    assert message in status["blocker"]["message"]
    assert (status["state"], status["usage"]["launches"]) == ("waiting", 0)


def test_a_queue_whose_only_host_has_died(site):
    [host] = site.hosts("gone")
    host.kill()
    status = site.run("echo done", "jobs=2", "--max-launches", 2, code=3)
    assert_blocked(status, f"no host serves the queue {site.queue!r}")
    assert f"inspan host --temporal {site.server.address} --queue {site.queue}" in status["blocker"]["next"]
    withdrawn = json.loads(site.temporal("workflow", "describe", "--workflow-id", launches(status)[0]["id"]))
    assert withdrawn["workflowExecutionInfo"]["status"] == "WORKFLOW_EXECUTION_STATUS_TERMINATED"
    site.hosts("new")
    assert site.cli("resume", "r", "--json").json["value"] == ["done"] * 2
    assert len(site.starts()) == 2


async def test_a_queue_that_another_program_serves(site):
    @activity.defn
    async def send_invoice():
        pass

    client = await Client.connect(site.server.address, identity="billing")
    async with Worker(client, task_queue=site.queue, activities=[send_invoice]):
        status = await asyncio.to_thread(site.run, "true", "--lost-after", 8, code=3)
    assert_blocked(status, "on the host billing: it cannot run the launch")


def test_a_busy_host_is_not_a_missing_one(site):
    site.hosts("solo", flags=["--slots", 1])
    controller = site.start(HELD, "jobs=2")
    site.starts(1)
    answered = (
        f"WorkflowType='inspan.roll-call' AND ExecutionStatus='Completed' AND TaskQueue STARTS_WITH '{site.queue}'"
    )
    wait_until(lambda: json.loads(site.temporal("workflow", "list", "--query", answered)), "a roll call")
    site.release()
    assert outcomes(site.cli.finish(controller).json) == ["accepted"] * 2


def test_a_cluster_that_is_down(served):
    address = f"{LOOPBACK}:{free_ports(1)[0]}"
    status = served.run("echo done", "--temporal", address, code=3)
    assert_blocked(status, f"cannot reach the Temporal cluster at {address}: Connection refused")
    assert served.cli("resume", "r", "--temporal", served.server.address, "--json").json["value"] == ["done"]


def test_temporals_own_settings_choose_the_namespace(site):
    settings = {"TEMPORAL_NAMESPACE": site.queue}
    site.cli.env |= settings
    assert_blocked(site.run("echo done", code=3), f"Namespace {site.queue} is not found")
    assert "TEMPORAL_NAMESPACE" in site.cli("host", "--temporal", site.server.address, code=64).err
    site.temporal("operator", "namespace", "create", "--namespace", site.queue)
    site.hosts("solo", env=settings)
    assert site.cli("resume", "r", "--json").json["value"] == ["done"]


def test_a_store_that_the_controller_cannot_use(served):
    served.cli.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
    assert_blocked(served.run("true", code=3), f"cannot use the store at {served.blobs}")


def test_a_store_that_a_host_cannot_use(site):
    site.hosts("solo", env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert_blocked(site.run("true", "--lost-after", 8, code=3), "on the host solo: cannot use the store")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--temporal", "http://localhost"], "HOST:PORT"),
        (["--blobs", "ftp://localhost/x"], "a shared folder or s3://"),
        (["--queue", "a/b"], "a queue's name"),
        (["--lost-after", "1"], "from 2 seconds"),
    ],
)
def test_bad_flags_of_a_run(site, words, message):
    assert message in site.cli(*site.words("true", *words), code=64).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--workdir", "missing"], "not a folder on this host"),
        (["--workdir", "relative=."], "absolute path"),
        (["--workdir", ".", "--workdir", ".."], "map the same path"),
        (["--name", "a b"], "a host's name"),
        (["--slots", "0"], "--slots"),
    ],
)
def test_bad_flags_of_a_host(site, words, message):
    assert message in site.cli("host", "--temporal", site.server.address, *words, code=64).err


def test_without_the_extra_help_works_and_the_command_names_it(site):
    (site.folder / "hide").mkdir()
    (site.folder / "hide/temporalio.py").write_text("raise ModuleNotFoundError(name='temporalio')")
    site.cli.env["PYTHONPATH"] = str(site.folder / "hide")
    assert "Example:" in site.cli("host", "--help").out
    assert "pip install 'inspan[temporal]'" in site.cli("host", "--temporal", site.server.address, code=64).err
