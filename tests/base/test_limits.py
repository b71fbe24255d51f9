"""Usage limits, outages and the budget, on the scripted worker."""

import asyncio
import time

import pytest
from support import wait_until

from inspan import BadCall, Budget, Command, Fallback, Job, JobFailed, Outcome, RunPaused, open_run
from inspan.runs import Clock
from inspan.testing import Act, ScriptedWorker


class QuickClock(Clock):
    """Every sleep takes no time, and moves the clock."""

    def __init__(self):
        self.skipped = 0.0

    def now(self):
        return time.time() + self.skipped

    async def sleep(self, seconds):
        self.skipped += seconds
        await asyncio.sleep(0)


def jobs(count, **fields):
    return [Job(f"job{n}", "Work.", **fields) for n in range(count)]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


async def test_the_run_sleeps_until_a_usage_limit_resets_and_spends_nothing(folder, scripted_worker):
    reset, clock = time.time() + 5 * 3600, QuickClock()
    worker = scripted_worker({"job0": [Act(fail="limit", resets_at=reset), "Done."], "*": "Done."})
    async with open_run(folder, worker=worker, concurrency=1, clock=clock, budget=Budget(launches=5)) as run:
        await run.all(jobs(5, attempts=1, retries=0))
    assert clock.now() >= reset
    assert (len(worker.launched), run.usage.launches) == (6, 5)


async def test_one_blocked_launch_holds_the_worker_for_every_queued_job(folder, scripted_worker):
    worker = scripted_worker({"*": Act(fail="login")})
    with pytest.raises(RunPaused) as paused:
        async with open_run(folder, worker=worker, concurrency=2) as run:
            await run.all(jobs(50))
    assert paused.value.blocker.next.startswith("scripted login && inspan resume")
    assert len(worker.launched) == 2


@pytest.mark.parametrize("trouble", ["login", "limit", "outage"])
async def test_the_next_fallback_takes_the_job(folder, tmp_path, trouble):
    first = ScriptedWorker(tmp_path / "first", {"*": Act(fail=trouble)})
    second = ScriptedWorker(tmp_path / "second", {"*": "Done."})
    async with open_run(folder, worker=Fallback(first, second)) as run:
        result = await run.do(Job("job", "Work.", attempts=1, retries=0))
    assert (result.worker, first.launched, run.usage.launches) == (second.name, ["job"], 1)


async def test_an_outage_backs_off_for_an_hour_and_then_pauses(folder, scripted_worker):
    worker, clock = scripted_worker({"*": Act(fail="outage")}), QuickClock()
    with pytest.raises(RunPaused, match="after an hour"):
        async with open_run(folder, worker=worker, clock=clock) as run:
            await run.do(Job("job", "Work.", retries=0))
    assert 3400 < clock.skipped < 4000
    assert len(worker.launched) < 25
    assert run.usage.launches == 0


async def test_short_outages_between_long_work_do_not_add_up_to_an_hour(folder, scripted_worker):
    worker, clock = scripted_worker({"*": [*[Act(fail="outage", output_tokens=900)] * 4, "Done."]}), QuickClock()

    def each_launch_takes_long(progress):
        clock.skipped += 2000 * (progress.kind == "launched")

    async with open_run(folder, worker=worker, clock=clock, watch=each_launch_takes_long) as run:
        assert (await run.do(Job("job", "Work."))).text == "Done."


async def test_a_stated_price_holds_from_the_first_launch(folder):
    with pytest.raises(RunPaused, match=r"\$10 of \$10"):
        async with open_run(folder, worker=Command(["true"], cost=10), budget=Budget(cost=10)) as run:
            await run.all(jobs(4))


@pytest.mark.parametrize("act", [Act(fail="outage"), Act(fail="limit", resets_at=2**32)], ids=["outage", "limit"])
def test_no_wait_exits_3_at_once(lab, scripted_worker, act):
    worker = scripted_worker({"*": [act, "Done."]})
    lab.write("async def main(run): await run.do(Job('job', 'Work.'))")
    status = lab.run("--worker", worker.name, "--no-wait", code=3).json
    assert (status["state"], len(worker.launched)) == ("waiting", 1)
    assert status["blocker"]["until"]
    lab.resume()


def test_a_sleeping_run_shows_as_waiting_and_can_be_cancelled(lab, scripted_worker):
    worker = scripted_worker({"*": Act(fail="limit", resets_at=2**32)})
    lab.write("async def main(run): await run.do(Job('job', 'Work.'))")
    controller = lab.start("--worker", worker.name)
    worker.wait_for()
    assert wait_until(lambda: lab.status()["blocker"])["until"] == 2**32
    assert controller.poll() is None
    lab.cli("cancel", "r")
    lab.cli.finish(controller, code=130)


def test_max_time_ends_the_invocation_resumable(lab):
    lab.write("async def main(run): await run.do(sh('job', 'gate go', retries=0))")
    assert lab.run("--max-time", "1", code=3).json["blocker"]["kind"] == "time"
    assert not lab.cli.leftovers()
    lab.open("go")
    assert lab.resume().json["state"] == "done"


@pytest.mark.parametrize("budget", [Budget(cost=1.0), Budget(tokens=1000)], ids=["cost", "tokens"])
async def test_many_launches_at_once_overshoot_by_less_than_one(folder, scripted_worker, budget):
    worker = scripted_worker({"*": Act(cost=0.15, input_tokens=100, output_tokens=50)})
    for _ in range(2):
        with pytest.raises(RunPaused, match="budget is spent"):
            async with open_run(folder, worker=worker, concurrency=16, budget=budget) as run:
                await run.all(jobs(30))
        assert (len(worker.launched), run.usage.cost, run.usage.tokens) == (7, 1.05, 1050)


async def test_an_ample_budget_does_not_narrow_the_concurrency(folder, scripted_worker):
    worker = scripted_worker({"*": Act(cost=0.1, input_tokens=1, hold=True)})
    async with open_run(folder, worker=worker, budget=Budget(cost=50)) as run:
        results = asyncio.ensure_future(run.all(jobs(4)))
        await asyncio.to_thread(worker.wait_for, count=4)
        worker.release()
        assert len(await results) == 4


async def test_failed_launches_count_against_the_budget(folder, scripted_worker):
    worker = scripted_worker({"*": Act(fail="crash", cost=0.6, input_tokens=1)})
    with pytest.raises(RunPaused, match=r"\$1.2 of \$1"):
        async with open_run(folder, worker=worker, budget=Budget(cost=1), clock=QuickClock()) as run:
            await run.do(Job("job", "Work.", retries=9))


async def test_a_cost_limit_with_an_unknown_price_is_refused(folder, scripted_worker):
    with pytest.raises(BadCall, match="price is unknown"):
        async with open_run(folder, worker=Command(["true"]), budget=Budget(cost=1)) as run:
            await run.do(Job("job", "Work."))
    async with open_run(folder, worker=Command(["true"], cost=0.25)) as run:
        assert (await run.do(Job("job", "Work."))).usage.cost == 0.25
    worker = scripted_worker({"*": Act(cost=None, input_tokens=5)})
    for _ in range(2):
        with pytest.raises(RunPaused, match="price is unknown"):
            async with open_run(folder, worker=worker) as run:
                await run.all(Job(f"more{n}", "Work.") for n in range(5))
    assert len(worker.launched) == 1


async def test_a_job_is_refused_if_any_of_its_fallbacks_would_refuse_it(tmp_path):
    worker = Fallback(Command(["true"], cost=0.1), Command(["false"]))
    with pytest.raises(BadCall, match="cmd:false: "):
        async with open_run(tmp_path / "run", worker=worker, budget=Budget(cost=1)) as run:
            await run.do(Job("job", "Work."))


async def test_a_turn_cap_fails_the_job_at_once_until_it_is_raised(folder, scripted_worker):
    worker = scripted_worker({"*": [Act("Half done.", fail="cap"), "Done."]})
    for _ in range(2):
        with pytest.raises(JobFailed) as failed:
            async with open_run(folder, worker=worker) as run:
                await run.do(Job("job", "Work.", max_turns=2))
        assert (failed.value.outcome, failed.value.text, len(worker.launched)) == (Outcome.CAPPED, "Half done.", 1)
    async with open_run(folder) as run:
        assert (await run.do(Job("job", "Work.", max_turns=3))).text == "Done."
