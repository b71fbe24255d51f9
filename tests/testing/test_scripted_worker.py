import asyncio
import subprocess
import sys
import time

import pytest
from support import is_alive, wait_until

from inspan import BadCall, Job, JobFailed, RunPaused, open_run
from inspan.testing import Act

FLOW = """
from inspan import Job

async def main(run):
    return (await run.do(Job("job", "Work."))).text
"""


async def test_each_launch_takes_the_next_act(scripted_worker, tmp_path):
    good = Act("7", files={"a/b.md": "é\r\n"}, edits={"edited": "x"}, input_tokens=10, output_tokens=5, cost=0.5)
    worker = scripted_worker({"job/*": [Act(fail="crash", cost=0.25), "7", good]})
    async with open_run(tmp_path / "run", workdir=tmp_path, worker=worker) as run:
        result = await run.do(Job("job/1", "Work.", outputs=["a/b.md"], returns=int))
        assert [launch.outcome for launch in run.launches("job/1")] == ["crashed", "missing", "accepted"]
        assert (run.usage.tokens, run.usage.cost) == (15, 0.75)
    assert (result.value, result.files["a/b.md"].read_bytes()) == (7, "é\r\n".encode())
    assert (tmp_path / "edited").read_text() == "x"
    assert [launch.attempt for launch in worker.launches] == [1, 1, 2]
    assert worker.launches[-1].launch == result.launch


async def test_an_exact_name_wins_over_a_pattern_and_jobs_count_apart(scripted_worker, tmp_path):
    worker = scripted_worker({"*": ["first", "later"], 'a[1]"\n': "exact"})
    async with open_run(tmp_path / "run", worker=worker) as run:
        results = await run.all(Job(name, "") for name in ('a[1]"\n', "a", "a1", "a,"))
    assert [result.text for result in results] == ["exact", "first", "first", "first"]


@pytest.mark.parametrize(
    ("script", "outcome", "reason"),
    [
        ({"job": Act(problem="no way")}, "problem", "no way"),
        ({"job": Act(fail="cap")}, "capped", "turn cap"),
        ({"job": Act(fail="hang")}, "timeout", "timeout"),
        ({"typo": "Done."}, "problem", "nothing for this job"),
    ],
)
async def test_failures(script, outcome, reason, scripted_worker, tmp_path):
    with pytest.raises(JobFailed, match=reason) as failure:
        async with open_run(tmp_path / "run", worker=scripted_worker(script)) as run:
            await run.do(Job("job", "", retries=0, timeout=0.5 if outcome == "timeout" else None))
    assert failure.value.outcome == outcome


@pytest.mark.parametrize(("fail", "kind"), [("limit", "blocked"), ("login", "blocked"), ("outage", "outage")])
async def test_limits_and_outages_pause_the_run(fail, kind, scripted_worker, tmp_path):
    reset = time.time() + 7200 if fail == "limit" else None
    with pytest.raises(RunPaused) as pause:
        async with open_run(
            tmp_path / "run", worker=scripted_worker({"*": Act(fail=fail, resets_at=reset)}), wait=False
        ) as run:
            await run.do(Job("job", ""))
    assert pause.value.blocker.kind == kind
    assert fail == "outage" or pause.value.blocker.until == reset


async def test_a_held_launch_waits_for_its_own_release(scripted_worker, tmp_path):
    worker = scripted_worker({"*": Act(hold=True)})
    async with open_run(tmp_path / "run", worker=worker) as run:
        slow, fast = (asyncio.create_task(run.do(Job(name, ""))) for name in ("slow", "fast"))
        await asyncio.to_thread(worker.wait_for, count=2)
        worker.release("fast")
        await fast
        assert is_alive(worker.wait_for("slow")[0].pid)
        assert not slow.done()
        worker.release()
        await slow


def test_the_command_line_takes_it_by_name_and_closing_ends_its_orphans(cli, scripted_worker):
    (cli.cwd / "flow.py").write_text(FLOW)
    worker = scripted_worker({"job": Act(fail="hang")})
    controller = cli.start("run", "flow.py", "--id", "r", "--worker", worker.name)
    (launch,) = worker.wait_for("job")
    cli.kill(controller)
    assert is_alive(launch.pid)
    worker.close()
    wait_until(lambda: not is_alive(launch.pid))

    worker.play({"job": "Second time."})
    assert cli("resume", "r", "--json").json["value"] == "Second time."
    assert worker.launched == ["job", "job"]


def test_mistakes_are_named(cli, scripted_worker):
    for mistake in (lambda: Act(fail="explode"), lambda: Act({"a": 1}), lambda: scripted_worker({"job": []})):
        with pytest.raises(BadCall):
            mistake()
    with pytest.raises(TimeoutError, match="0 of 1"):
        scripted_worker().wait_for("job", timeout=0)
    (cli.cwd / "flow.py").write_text(FLOW)
    assert "has no script" in cli("run", "flow.py", "--worker", "scripted:nowhere", code=64).err


def test_the_kit_needs_no_pytest():
    subprocess.run([sys.executable, "-c", "import inspan.testing, sys; sys.exit('pytest' in sys.modules)"], check=True)
