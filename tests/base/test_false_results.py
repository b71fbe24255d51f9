"""A run says `done`, and a status says `running`, only if it is so."""

import asyncio
import os
import signal
from dataclasses import replace

import pytest
from lab import sh
from support import is_alive, wait_until

from inspan import Budget, Command, Fail, InspanError, JobFailed, RunPaused, runs

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


class Denied(Command):
    """Ends well, though its harness refused a tool call."""

    def reader(self, fork):
        plain = super().reader(fork)

        class Reader(type(plain)):
            def report(self, code):
                return replace(plain.report(code), denied=["Bash"])

        return Reader(plain.usage)


async def test_a_denied_tool_fails_a_job_that_nothing_else_judges(lab):
    checked = []
    for _ in range(2):
        async with lab.opened(worker=Denied(lab.worker.argv)) as run:
            with pytest.raises(JobFailed, match="Bash"):
                await run.do(sh("bare", "echo All done."))
            judged = await run.do(sh("judged", "true", check=lambda result: checked.extend(result.denied)))
            filed = await run.do(sh("filed", "touch $INSPAN_OUT/made", outputs=["made"]))
            await run.do(sh("read", "true", access="read"))
        assert checked == list(judged.denied) == list(filed.denied) == ["Bash"]
    assert lab.launched == ["bare", "judged", "filed", "read"]
    assert any(it["text"].startswith("read: it was refused") for it in runs.find("r").journal())


CALLS = {
    "do": lambda run: run.do(sh("job", "true")),
    "all": lambda run: run.all([sh("job", "true")]),
    "first": lambda run: run.first("race", [sh("job", "true")]),
    "step": lambda run: run.step("step", int),
    "decide": lambda run: run.decide("ship", "Ship?"),
    "exec": lambda run: run.exec("true"),
    "block": lambda run: run.block("mine", "Stop."),
    "asyncio.gather": lambda run: asyncio.gather(run.do(sh("job", "true"))),
    "gather": lambda run: run.gather(run.do(sh("job", "true"))),
}


@pytest.mark.parametrize("call", CALLS)
async def test_a_call_that_is_never_awaited_fails_the_run(lab, call):
    with pytest.raises(InspanError, match="await"):
        async with lab.opened() as run:
            CALLS[call](run.scope("s"))
    assert runs.find("r").summary()["state"] == "failed"


def test_a_forgotten_await_is_named_and_the_mended_run_goes_on(lab):
    lab.write("""
        async def main(run):
            await run.do(sh("build", "true"))
            run.do(sh("deploy", "true"))
    """)
    done = lab.run(code=None)
    assert done.code != 0 and "await" in done.err and "deploy" in done.err
    lab.edit('run.do(sh("deploy"', 'await run.do(sh("deploy"')
    lab.resume()
    assert lab.launched == ["build", "deploy"]


@pytest.mark.parametrize("where", ["async check", "sync check", "sibling check", "step"])
async def test_what_forgot_an_await_is_not_recorded(lab, where):
    async def flow(run, body):
        if where == "step":
            await run.do(sh("job", "true"))
            await run.step("step", body)
        elif where == "sibling check":
            await run.all([sh("job", "true")], check=body)
        else:
            await run.do(sh("job", "true", check=body))

    def forgets(*_):
        run.do(sh("judge", "true"))

    async def forgets_too(*_):
        forgets()

    async def mended(*_):
        await run.do(sh("judge", "true"))

    with pytest.raises(InspanError, match="await"):
        async with lab.opened() as run:
            await flow(run, forgets if where == "sync check" else forgets_too)
    async with lab.opened() as run:
        await flow(run, mended)
    assert lab.launched == ["job", "judge"]


async def test_a_call_that_is_awaited_late_or_cancelled_early_is_not_forgotten(lab):
    async with lab.opened() as run:
        later = run.do(sh("later", "printf later"))
        unwanted = asyncio.create_task(run.do(sh("unwanted", "true")))
        unwanted.cancel()
        await run.do(sh("sooner", "true", check=lambda _: None))
        assert (await later).text == "later"
        asyncio.create_task(run.do(sh("unwanted too", "true"))).cancel()
    assert (runs.find("r").summary()["state"], lab.launched) == ("done", ["sooner", "later"])


COUNT = 'grep -c "^start.* $INSPAN_JOB$" "$LAB/witness"'


@pytest.mark.parametrize("redo", ["in/job", "in"])
async def test_a_redo_reaches_a_job_inside_steps(lab, redo):
    async def inner() -> int:
        results = await asyncio.gather(run.scope("in").do(sh("job", COUNT)), run.do(sh("other", "true")))
        return int(results[0].text)

    async def outer(_) -> int:
        return await run.step("inner", inner)

    values = []
    for argument, options in [(1, {}), (2, {}), (2, {"redo": [redo]}), (2, {})]:
        async with lab.opened(**options) as run:
            values.append(await run.step("outer", outer, argument))
    assert (values, sorted(lab.launched)) == ([1, 1, 2, 2], ["in/job", "in/job", "other"])


@pytest.mark.parametrize("siblings", [False, True], ids=["check", "sibling check"])
async def test_a_redo_reaches_a_job_inside_a_check(lab, siblings):
    verdicts = []

    async def check(_):
        verdicts.append(int((await run.do(sh("judge", COUNT))).text))

    for options in ({}, {"redo": ["judge"]}, {}):
        async with lab.opened(**options) as run:
            await (run.all([sh("job", "true")], check=check) if siblings else run.do(sh("job", "true", check=check)))
    assert (verdicts, lab.launched) == ([1, 2], ["job", "judge", "judge"])


async def test_redo_failed_and_recheck_reach_a_job_inside_a_step(lab):
    checks = []

    async def attempt() -> str:
        try:
            job = sh("job", "first_time a && exit 1; printf fine", retries=0, check=checks.append)
            return (await run.do(job)).text
        except JobFailed:
            return "failed"

    values = []
    for options in ({}, {"redo_failed": True}, {"recheck": True}, {"recheck": True, "redo": ["attempt"]}):
        async with lab.opened(**options) as run:
            values.append(await run.step("attempt", attempt))
    assert (values, len(checks), lab.launched) == (["failed", "fine", "fine", "fine"], 2, ["job", "job"])
    (warning,) = (entry["text"] for entry in runs.find("r").journal() if entry["kind"] == "warning")
    assert "--redo attempt" in warning


async def test_a_run_is_not_done_while_one_of_its_redos_is_not(lab):
    async with lab.opened() as run:
        await run.all(sh(name, "true") for name in ("kept", "dropped"))
    with pytest.raises(Fail, match="dropped"):
        async with lab.opened(redo=["kept", "dropped"]) as run:
            await run.do(sh("kept", "true"))


async def test_a_job_that_its_step_or_check_no_longer_runs_is_removed(lab):
    async def flow(*names):
        async def body(scope):
            await run.scope(scope).step("inner", tolerate, scope)
            await run.scope(scope).all(sh(name, "exit 1", retries=0) for name in names)

        async def tolerate(scope):
            await run.scope(scope).all([sh("tolerated", "exit 1", retries=0)], keep_going=True)

        async with lab.opened() as run:
            await run.gather(run.step("outer", body, "step"), run.do(sh("job", "true", check=lambda _: body("check"))))
            await run.decide("ship", "Ship?")

    with pytest.raises(JobFailed):
        await flow("broken")
    with pytest.raises(RunPaused):
        await flow()
    runs.find("r").answer("ship", "yes")
    await flow()
    states = lab.states()
    assert [states[f"{scope}/{name}"] for scope in ("step", "check") for name in ("broken", "tolerated")] == [
        "removed",
        "failed",
    ] * 2


async def test_a_done_run_shows_the_jobs_that_it_no_longer_has_as_removed(lab):
    async def judge(result):
        await run.do(sh("in-check", "true"))

    async def nested():
        await run.do(sh("in-step", "true", check=judge))

    broken = sh("broken", "exit 1", retries=0)
    with pytest.raises(RunPaused):
        async with lab.opened(budget=Budget(launches=3)) as run:
            await run.step("nested", nested)
            await run.all([broken], keep_going=True)
            await run.gather(run.do(sh("waiting", "true")), run.decide("ship", "Ship?"))
    async with lab.opened() as run:
        await run.step("nested", nested)
    assert lab.states() == {"in-step": "accepted", "in-check": "accepted", "broken": "removed", "waiting": "removed"}
    assert lab.status()["decisions"] == []

    async with lab.opened() as run:
        await run.all([broken], keep_going=True)
    assert (lab.states()["broken"], len(lab.launched)) == ("failed", 3)


@pytest.mark.parametrize("source", ["tools/run.sh", "tools"])
async def test_an_input_has_the_mode_that_its_job_saw(lab, source):
    script = lab.cli.cwd / "tools/run.sh"
    script.parent.mkdir()
    script.write_text("true\n")

    async def can_run(name, **options):
        job = sh(name, "test -x $INSPAN_IN/tools/run.sh && printf yes; true", inputs={source: lab.cli.cwd / source})
        async with lab.opened(**options) as run:
            return (await run.do(job)).text == "yes"

    assert not await can_run("a")
    script.chmod(0o755)
    assert not await can_run("a")
    assert await can_run("b")
    assert await can_run("a", redo=["a"])
    script.chmod(0o644)
    assert not await can_run("b", redo=["b"])
    assert lab.launched == ["a", "b", "a", "b"]


def test_with_no_controller_only_a_live_worker_shows_as_running(lab):
    lab.write("""
        async def main(run):
            await run.all(sh(name, f"gate {name}") for name in ("lives", "finishes", "dies"))
    """)
    controller = lab.start()
    _, finishes, dies = map(lab.wait_for, ("lives", "finishes", "dies"))
    lab.cli.kill(controller)
    lab.open("finishes")
    for pid in (dies.keeper, dies.pid):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(finishes.keeper) and not is_alive(dies.keeper), "two launches to end")
    assert [name for name, state in lab.states().items() if state == "running"] == ["lives"]
    shown = [line for line in lab.cli("status", "r").out.splitlines() if "running" in line]
    assert not [line for line in shown if "finishes" in line or "dies" in line]
