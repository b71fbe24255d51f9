"""A run neither hangs nor works beside itself, whatever shares its process."""

import asyncio
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from lab import sh
from support import PATIENCE, is_alive, until
from workspace.folders import write

from inspan import BadCall, Budget, Reject, RunPaused, runs


async def test_checks_that_share_a_lock_pause_when_the_budget_is_spent(lab):
    async def flow(budget):
        turn = asyncio.Lock()

        async def check(result):
            async with turn:
                await run.scope(result.launch).do(sh("judge", "true"))

        async with asyncio.timeout(PATIENCE), lab.opened(budget=budget) as run:
            await run.all(sh(name, "true", check=check) for name in "ab")

    with pytest.raises(RunPaused, match="budget"):
        await flow(Budget(launches=2))
    await flow(Budget(launches=4))
    assert len(lab.launched) == 4


async def test_a_check_that_awaits_a_blocked_task_holds_up_the_pause_only_so_long(lab, monkeypatch):
    monkeypatch.setattr("inspan.core.activity.LONG_GRACE", 0.5)

    async def check(result):
        await ship

    with pytest.raises(RunPaused, match="Ship"):
        async with asyncio.timeout(PATIENCE), lab.opened() as run:
            ship = asyncio.create_task(run.decide("ship", "Ship?"))
            await run.do(sh("job", "true", check=check))


async def test_a_step_that_gathers_a_decision_with_slow_work_finishes_that_work(lab):
    finished = []

    async def work():
        await asyncio.sleep(8)
        finished.append(True)

    async def both():
        await asyncio.gather(run.decide("ship", "Ship?"), work())

    with pytest.raises(RunPaused, match="Ship"):
        async with lab.opened() as run:
            await run.step("both", both)
    assert finished


async def test_a_decision_can_be_answered_on_the_controllers_own_loop(lab):
    async with lab.opened() as run:
        stored = runs.find(run.folder)
        question = asyncio.ensure_future(run.decide("ship", "Ship?"))
        with run.working:
            await until(lambda: stored.summary()["decisions"], "the question")
            assert stored.answer("ship", "yes")
        assert await question is True


async def test_cancel_stops_an_orphan_whatever_else_the_program_waits_for(lab):
    async def serve():
        async with asyncio.TaskGroup() as clients:
            while True:
                clients.create_task(asyncio.Queue().get())
                await asyncio.sleep(0.05)

    lab.write("async def main(run): await run.do(sh('job', 'gate never'))")
    controller = lab.start()
    orphan = lab.wait_for("job")
    lab.cli.kill(controller)
    server = asyncio.create_task(serve())
    await asyncio.wait_for(runs.find("r").cancel(), PATIENCE)
    assert (is_alive(orphan.pid), server.done(), lab.outcomes()) == (False, False, {"job": ["cancelled"]})


@pytest.mark.parametrize("kind", ["step", "check"])
async def test_a_thread_that_max_time_cut_off_never_runs_beside_its_repeat(lab, kind):
    alone, overlaps = threading.Lock(), []

    def slow(*_):
        overlaps.append(alone.locked())
        with alone:
            time.sleep(1.5 if len(overlaps) == 1 else 0)

    async def flow(**options):
        async with lab.opened(**options) as run:
            await (run.step("slow", slow) if kind == "step" else run.do(sh("job", "true", check=slow)))

    with pytest.raises(RunPaused):
        while not overlaps:
            await flow(max_time=0.5)
    await flow()
    assert overlaps and not any(overlaps)


async def test_two_runs_in_one_process_each_keep_their_own_directory(lab, tmp_path):
    lab.write("""
        async def main(run, me: str, other: str):
            await run.do(sh("meet", f"signal {me}; gate {other}"))
            seen = await run.do(sh("look", "cat $INSPAN_IN/name name", inputs={"name": Path("name")}))
            return seen.text + (await run.exec("cat name")).output
    """)
    here, options, stored = Path.cwd(), runs.Options(worker=lab.worker.name), []
    for me, other in ("ab", "ba"):
        write(tmp_path / me, {"name": me})
        stored.append(runs.create(str(lab.flow), {"me": me, "other": other}, options=options, cwd=tmp_path / me))
    visited = set()
    resumes = [run.resume(watch=lambda _: visited.add(Path.cwd())) for run in stored]
    assert await asyncio.gather(*resumes) == ["aaa", "bbb"]
    assert visited == {here} == {Path.cwd()}


async def test_a_sync_check_can_read_launches_and_report(lab):
    said = []

    def check(result):
        outcomes = [launch.outcome for launch in run.launches("job")]
        run.report(outcomes)
        run.say("looked")
        if len(outcomes) == 1:
            raise Reject("again")

    async with lab.opened(watch=lambda progress: said.append((progress.text, threading.current_thread()))) as run:
        await run.do(sh("job", "true", check=check))
    assert runs.find("r").value() == ["rejected", None]
    assert said.count(("looked", threading.current_thread())) == 2


def test_a_run_that_a_script_creates_from_its_own_function_can_be_resumed_anywhere(lab, tmp_path):
    lab.write("""
        from inspan import runs
        async def greet(run, name: str):
            return f"Hello, {name}"
        if __name__ == "__main__":
            mark("script")
            runs.create(greet, {"name": "you"}, id="r")
    """)
    subprocess.run([sys.executable, "flow.py"], cwd=lab.cli.cwd, env=lab.cli.env, check=True)
    assert (lab.cli("resume", "r", cwd=tmp_path).out, lab.marks) == ("Hello, you\n", ["script"])


def test_a_function_that_nothing_could_load_is_refused_and_nothing_is_stored():
    async def local(run):
        pass

    with pytest.raises(BadCall, match="local"):
        runs.create(local)
    assert runs.list_runs() == []


async def test_branches_under_working_that_queue_for_a_spent_budget_pause(lab):
    async def branch(name):
        with run.working:
            await run.do(sh(name, "true"))

    with pytest.raises(RunPaused, match="budget"):
        async with lab.opened(budget=Budget(launches=1)) as run:
            await run.gather(*map(branch, "abc"))


@pytest.mark.parametrize("own_gather", [False, True])
async def test_a_slow_async_step_beside_a_decision_ends_and_its_branch_goes_on(lab, monkeypatch, own_gather):
    monkeypatch.setattr("inspan.core.activity.GRACE", 0.05)
    monkeypatch.setattr("inspan.core.activity.CALLBACK_GRACE", 0.1)
    monkeypatch.setattr("gc.get_objects", list)  # Other tests of this process may have left a lock held.

    async def branch():
        await run.step("slow", asyncio.sleep, 1)
        await run.do(sh("next", "true"))

    with pytest.raises(RunPaused, match="Ship"):
        async with lab.opened() as run:
            await (run.gather if own_gather else asyncio.gather)(run.decide("ship", "Ship?"), branch())
    assert lab.launched == ["next"]
