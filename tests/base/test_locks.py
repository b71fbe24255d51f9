"""`run.lock`, across the tasks of a run and across runs."""

import asyncio

import pytest
from lab import sh
from support import is_alive, until, wait_until

from inspan import BadCall, LockBusy, RunPaused, runs

HOLDER = """
    async def main(run, job: str):
        async with run.scope("deploy").lock("staging"):
            await run.do(sh(job, f"gate {job}"))
"""


def start(lab, run):
    """A run with one job of its own name, which holds the lock until the gate of that name opens."""
    return lab.cli.start("run", "flow.py", f"job={run}", "--id", run, *lab.flags)


def waits(run):
    try:
        return runs.find(run).status()["locks"]
    except BadCall:
        return []


async def test_tasks_get_a_lock_in_the_order_that_they_ask_and_readers_share_it(lab):
    events = []

    async def use(name):
        async with run.scope(name).lock("../any text", shared=name.startswith("read")):
            events.append(f"+{name}")
            await run.do(sh(name, "signal read1; gate read2" if name == "read1" else f"signal {name}"))
            events.append(f"-{name}")

    async with lab.opened() as run:
        await run.gather(*map(use, ["write1", "read1", "read2", "write2", "read3"]))
    assert events[:2] + events[6:] == ["+write1", "-write1", "+write2", "-write2", "+read3", "-read3"]
    assert sorted(events[2:4]) == ["+read1", "+read2"]


async def test_a_holder_that_fails_and_a_waiter_that_is_cancelled_leave_the_lock_free(lab):
    async def use():
        async with run.lock("turn"):
            return "had it"

    async with lab.opened() as run:
        with pytest.raises(ZeroDivisionError):
            async with run.lock("turn"):
                leaves, stays = asyncio.create_task(use()), asyncio.create_task(use())
                await until(lambda: len(waits("r")) == 2, "two waiters")
                leaves.cancel()
                raise ZeroDivisionError
        assert await stays == "had it"
        assert waits("r") == []
        with run.lock("turn", wait=False):
            pass


async def test_runs_take_turns_and_a_waiter_names_the_holder(lab):
    lab.write(HOLDER)
    controllers = {"a": start(lab, "a")}
    lab.wait_for("a")
    for name in ("d", "gone", "b"):
        controllers[name] = start(lab, name)
        (wait,) = wait_until(lambda name=name: waits(name), f"{name} to wait")
        assert wait.keys() == {"name", "holder", "waiter"} and wait["name"] == "staging"
        assert wait["holder"].split()[0].startswith("a") and "deploy" in wait["holder"]
    assert wait["holder"] in lab.cli("status", "b").out
    lab.cli.kill(controllers.pop("gone"))
    assert waits("gone") == []

    async with lab.opened() as run:
        with pytest.raises(LockBusy, match="staging") as busy, run.lock("staging", wait=False):
            pass
        assert busy.value.holder == wait["holder"]
        with run.lock("production", wait=False):
            lab.open("a", "b", "d")
    for controller in controllers.values():
        lab.cli.finish(controller)
    assert (lab.launched, lab.most_at_once()) == (["a", "d", "b"], 1)


@pytest.mark.parametrize("then", ["resume", "cancel", "nothing"])
def test_a_lock_stays_held_while_a_killed_holders_worker_lives(lab, then):
    lab.write(HOLDER)
    holder = start(lab, "r")
    worker = lab.wait_for("r")
    waiter = start(lab, "early")
    wait_until(lambda: waits("early"), "a waiter")
    lab.cli.kill(holder)
    latecomer = start(lab, "late")
    wait_until(lambda: waits("late"), "a later waiter")
    assert lab.launched == ["r"]

    lab.open("early", "late")
    if then == "resume":
        resumed = lab.start_resume()
        lab.wait_for_adoption()
        lab.open("r")
        lab.cli.finish(resumed)
    elif then == "cancel":
        lab.cli("cancel", "r")
    else:
        lab.open("r")
    lab.wait_for("early")
    assert not is_alive(worker.pid)
    lab.cli.finish(waiter)
    lab.cli.finish(latecomer)
    assert lab.launched == ["r", "early", "late"]


@pytest.mark.parametrize("pairs", [["ab", "ba"], ["aa"]], ids=["two tasks", "one task"])
async def test_a_cycle_of_locks_pauses_the_run(lab, pairs):
    async def take(first, second):
        async with run.lock(first):
            await run.do(sh(first, "true"))
            async with run.lock(second):
                pass

    with pytest.raises(RunPaused) as pause:
        async with lab.opened() as run:
            await run.gather(*(take(*pair) for pair in pairs))
    assert pause.value.blocker.kind == "lock"


async def test_a_holder_that_needs_a_person_pauses_its_waiters_too_and_lets_go(lab):
    async def ask(name):
        async with run.lock("turn"):
            await run.decide(name, "Ship?")

    with pytest.raises(RunPaused) as pause:
        async with lab.opened() as run:
            await run.gather(ask("a"), ask("b"))
    assert pause.value.blocker.kind == "decision"
    lab.write("async def main(run):\n    with run.lock('turn', wait=False): pass")
    lab.cli("run", "flow.py", *lab.flags)


@pytest.mark.parametrize("then", ["edited", "not waiting", "another branch first"])
def test_a_resume_gets_its_lock_to_adopt_and_starts_nothing_beside_that_launch(lab, then):
    lab.write(f"""
        async def use(run, name, script):
            async with run.lock("tree", wait={then != "not waiting"}):
                mark(name)
                await run.do(sh(name, script))
        async def main(run):
            branches = [use(run, "a", "gate go"), use(run, "b", "true")]
            await run.gather(*branches[::1], keep_going=True)
    """)
    controller = lab.start()
    lab.wait_for("a")
    lab.cli.kill(controller)
    if then != "not waiting":
        lab.edit(*(("gate go", "true") if then == "edited" else ("::1", "::-1")))
    controller = lab.start_resume()
    wait_until(lambda: len(lab.marks) > 1, "a branch to get the lock")
    if then != "edited":
        lab.open("go")
    lab.cli.finish(controller)
    expected = {"edited": ["a", "a", "b"], "not waiting": ["a"], "another branch first": ["a", "b"]}
    assert lab.launched == expected[then]
    assert then == "edited" or lab.most_at_once() == 1


async def test_a_prepare_that_waits_for_a_holder_who_needs_its_slot_pauses_the_run(lab):
    async def prepare():
        async with run.lock("git"):
            pass

    async def hold():
        async with run.lock("git"):
            for name in ("a1", "a2"):
                await run.do(sh(name, "true"))

    with pytest.raises(RunPaused, match="the lock 'git'"):
        async with lab.opened(concurrency=1) as run:
            await run.gather(hold(), run.do(sh("b", "true", prepare=prepare)))
