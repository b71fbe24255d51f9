"""`max-daily-cost`: one limit for all of a user's runs."""

import asyncio
import json
import sys
from datetime import datetime

import pytest
from support import until

from inspan import Claude, Codex, Command, Job, JobFailed, RunPaused, open_run, runs
from inspan.runs import Clock
from inspan.testing import Act

NOON = datetime(2030, 6, 1, 12).timestamp()
MIDNIGHT = datetime(2030, 6, 2).timestamp()


class SetClock(Clock):
    """It stands still, so that no test meets a real midnight."""

    def __init__(self):
        self.moment = NOON

    def now(self):
        return self.moment

    async def sleep(self, seconds):
        await asyncio.sleep(0.01)


@pytest.fixture
def settings(tmp_path):
    (folder := tmp_path / "user/.config/inspan").mkdir(parents=True)

    def write(text):
        (folder / "draft").write_bytes(text if isinstance(text, bytes) else text.encode())
        (folder / "draft").replace(folder / "inspan.toml")

    return write


@pytest.fixture
def spend(tmp_path):
    async def run_jobs(name, worker, count=1, **options):
        options = {"clock": SetClock(), "wait": False, "workdir": tmp_path} | options
        async with open_run(tmp_path / name, worker=worker, **options) as run:
            await run.all(Job(f"job{n}", "Work.", attempts=1, retries=0) for n in range(count))

    return run_jobs


async def blocker_of(spending):
    with pytest.raises(RunPaused) as paused:
        await spending
    return paused.value.blocker


async def test_many_runs_at_once_overshoot_by_less_than_one_launch(settings, spend, scripted_worker, tmp_path):
    settings("max-daily-cost = 1")
    worker = scripted_worker({"*": Act(cost=0.15, input_tokens=1)})
    blockers = await asyncio.gather(*(blocker_of(spend(f"run{n}", worker, 9)) for n in range(3)))
    assert {(it.kind, it.until) for it in blockers} == {("daily", MIDNIGHT)}
    assert "$1.05 of $1.00" in blockers[0].message
    assert "2030-06-02 00:00" in blockers[0].message

    for number in range(3):
        runs.find(tmp_path / f"run{number}").remove()
    assert (await blocker_of(spend("run0", worker))).kind == "daily"
    assert len(worker.launched) == 7


async def test_a_run_sleeps_until_the_limit_is_raised_or_the_day_ends(settings, spend):
    settings("\ufeffMAX_DAILY_COST = '$1'\r\n")
    clock, told = SetClock(), []

    def waits():
        return [it.text for it in told if it.kind == "waiting" and "is reached" in it.text]

    run = asyncio.create_task(spend("run", Command(["true"], cost=1), 3, clock=clock, wait=True, watch=told.append))
    await until(waits)
    settings("max-daily-cost = 2")
    await until(lambda: "$2.00 of $2.00" in waits()[-1])
    clock.moment = MIDNIGHT
    await run


async def test_another_runs_live_launch_keeps_its_room(settings, spend, scripted_worker):
    settings("max-daily-cost = 3")
    first, second, told = scripted_worker({"*": Act(cost=0.5, hold=True)}), scripted_worker(), []
    holding = asyncio.create_task(spend("first", first))
    await asyncio.to_thread(first.wait_for)
    waiting = asyncio.create_task(spend("second", second, watch=told.append))
    await until(lambda: any(it.kind == "waiting" and "first" in it.text for it in told))
    assert not second.launched
    first.release()
    await asyncio.gather(holding, waiting)


def claude_result(subtype, cost):
    used = {"model": {"inputTokens": 1, "outputTokens": 1, "costUSD": cost}}
    fields = {"type": "result", "result": "Done.", "session_id": "s", "is_error": subtype != "success"}
    return fields | {"subtype": subtype, "total_cost_usd": cost, "modelUsage": used}


DEAR_TOOL_CALL = {
    "type": "assistant",
    "message": {
        "id": "m",
        "model": "claude-sonnet-4-6",
        "content": [{"type": "tool_use", "id": "t", "name": "Bash", "input": {}}],
        "usage": {"input_tokens": 0, "output_tokens": 50_000},
    },
}


@pytest.mark.parametrize(
    ("event", "then"),
    [(claude_result("error_max_budget_usd", 0.75), "true"), (DEAR_TOOL_CALL, "sleep 600")],
    ids=["by its own cap", "at a tool"],
)
async def test_a_launch_that_the_limit_stops_keeps_its_edits_and_its_attempt(settings, spend, event, then):
    class Replayed(Claude):
        def argv(self, brief):
            caps.append(float(super().argv(brief)[-1]))
            if len(caps) == 1:
                return ["sh", "-c", f'touch edit; echo "$0"; {then}', json.dumps(event)]
            return ["sh", "-c", 'test -e edit && echo "$0"', json.dumps(claude_result("success", 0.1))]

    caps = []
    settings("max-daily-cost = 1")
    await spend("other", Command(["true"], cost=0.25))
    assert (await blocker_of(spend("run", Replayed(), sandbox=False))).kind == "daily"
    settings("max-daily-cost = 3")
    await spend("run", Replayed())
    assert caps == [0.75, 2]


async def test_a_workers_own_run_does_not_wait_for_that_worker(settings, spend, tmp_path):
    settings("max-daily-cost = 3")
    program = f"""if True:
        import asyncio, inspan, inspan.runs
        class Noon(inspan.runs.Clock):
            def now(self): return {NOON}
        async def main():
            options = dict(worker=inspan.Command(["true"], cost=2), clock=Noon(), sandbox=False)
            async with inspan.open_run({str(tmp_path / "inner")!r}, **options) as run:
                await run.do(inspan.Job("job", "Work."))
        asyncio.run(main())
    """
    await spend("outer", Command([sys.executable, "-c", program], cost=2), sandbox=False)
    assert "$4.00 of $3.00" in (await blocker_of(spend("next", Command(["true"], cost=1)))).message


async def test_work_of_unknown_cost(settings, spend, scripted_worker):
    settings("max-daily-cost = 5")
    assert (await blocker_of(spend("codex", Codex("unheard-of")))).kind == "price"
    worker, told = scripted_worker({"*": Act(cost=None, input_tokens=5)}), []
    crashing = scripted_worker({"*": [Act(cost=None, input_tokens=5, fail="crash"), "Done."]})
    with pytest.raises(JobFailed):
        await spend("crashed", crashing)
    await spend("crashed", crashing, redo_failed=True)
    await spend("first", worker)
    assert (await blocker_of(spend("second", worker))).kind == "price"
    await spend("command", Command(["true"]), 3, watch=told.append)
    assert sum("cannot count it" in it.text for it in told) == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[lane]\nmax-daily-cost = 5", "above the first table"),
        ("[project.'/'.ask]\nmax_daily_cost = 5", "above the first table"),
        ("max-daily-cost = 'nan'", "must be a number"),
        ("max-daily-cost = true", "must be a number"),
        ("max-daily-cost = 5\nworker = claude", "not valid TOML"),
        ("max-daily-cost = 5".encode("utf-16"), "UTF-8"),
    ],
)
async def test_a_limit_that_cannot_be_read_lets_nothing_start(settings, spend, text, said):
    settings(text)
    assert said in (await blocker_of(spend("run", Command(["false"], cost=1)))).message


def test_only_the_user_sets_it_and_it_holds_for_a_resume(settings, lab):
    lab.write("async def main(run): await run.do(sh('job', 'true'))")
    (lab.cli.cwd / "inspan.toml").write_text("max-daily-cost = 100")
    assert "goes at the top of" in lab.run(code=64).err
    settings("max-daily-cost = 0")
    assert lab.run("--no-wait", code=3).json["blocker"]["next"] == "inspan resume r"
    assert "max-daily-cost is reached" in lab.resume("--no-wait", "--max-cost", "none", code=3).err
    assert "max-daily-cost is $0.00" in lab.cli("cost").out
    settings("max-daily-cost = 'none'")
    lab.resume()
    assert lab.launched == ["job"]
