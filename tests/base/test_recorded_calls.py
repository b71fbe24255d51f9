"""Notes, keys, `run.gather`, reports of scopes, and recorded commands."""

import asyncio

import pytest
from lab import sh
from support import until

from inspan import BadCall, Fail, JobFailed, Reject, RunPaused, runs


async def test_notes_are_committed_with_each_verdict(lab):
    checks = []

    def check(result):
        checks.append(attempt := int(result.text))
        result.note(attempt=attempt, lines=(1, 2))
        if attempt == 1:
            result.note(only_first=True)
            raise Reject("again")

    first, second = {"attempt": 1, "lines": [1, 2], "only_first": True}, {"attempt": 2, "lines": [1, 2]}
    for _ in range(2):
        async with lab.opened() as run:
            assert (await run.do(sh("job", "echo $INSPAN_ATTEMPT", check=check))).notes == second
            assert [launch.notes for launch in run.launches("job")] == [first, second]
            with pytest.raises(JobFailed) as failure:
                await run.do(sh("once", "echo 1", check=check, attempts=1))
            assert failure.value.notes == first
    assert checks == [1, 2, 1]


async def test_only_the_notes_of_the_check_that_gave_the_verdict_stand(lab):
    async def notes(check, **options):
        async with lab.opened(**options) as run:
            return (await run.do(sh("job", "true", check=check))).notes

    with pytest.raises(ZeroDivisionError):
        await notes(lambda result: result.note(broken=True) or 1 / 0)
    with pytest.raises(BadCall, match="JSON"):
        await notes(lambda result: result.note(what=object()))
    assert await notes(lambda result: result.note(old=1)) == {"old": 1}
    assert await notes(lambda result: result.note(new=2), recheck=True) == {"new": 2}
    assert (await notes(None), lab.launched) == ({"new": 2}, ["job"])


async def test_a_note_that_no_verdict_would_keep_is_refused(lab):
    async with lab.opened() as run:
        result = await run.do(sh("job", "true", check=lambda result: None))
        with pytest.raises(BadCall, match="own check"):
            result.note(late=True)


async def test_a_key_stands_for_the_prompt_and_for_nothing_else(lab):
    async def text(word, **fields):
        async with lab.opened() as run:
            return (await run.do(sh("job", f"printf {word}", **fields))).text

    assert await text("one", key={"task": 1, "round": 1}) == "one"
    assert await text("reworded", key={"round": 1, "task": 1}) == "one"
    assert await text("two", key={"task": 2}) == "two"
    assert await text("three", key={"task": 2}, inputs={"a": "text"}) == "three"
    assert await text("four", key=0) == "four"
    assert await text("reworded", key=0) == "four"
    with pytest.raises(BadCall, match="key"):
        await text("five", key=object())


def test_a_reworded_job_with_a_key_adopts_its_launch_and_retries_in_the_new_words(lab):
    lab.write("async def main(run): return (await run.do(sh('job', 'gate go; exit 1', key='task'))).text")
    controller = lab.start()
    lab.wait_for("job")
    lab.cli.kill(controller)
    lab.edit("gate go; exit 1", "printf new")
    controller = lab.start_resume()
    lab.wait_for_adoption()
    lab.open("go")
    assert lab.cli.finish(controller).json["value"] == "new"
    assert lab.outcomes() == {"job": ["crashed", "accepted"]}


async def refuse(after=0.0):
    await asyncio.sleep(after)
    raise Fail(f"refused after {after}")


async def test_gather_lets_every_branch_finish_then_raises_the_first_failure_in_order(lab):
    async with lab.opened() as run:
        with pytest.raises(Fail, match=r"after 0\.1"):
            await run.gather(refuse(0.1), refuse(), run.do(sh("slow", "sleep 0.3")))
        task = asyncio.create_task(asyncio.sleep(0, "task"))
        assert await run.gather(asyncio.sleep(0.05, "late"), task, run.step("step", int)) == ["late", "task", 0]
        assert await run.gather() == []
    assert lab.outcomes() == {"slow": ["accepted"]}


async def test_gather_keeps_going_past_failures_but_not_past_bugs(lab):
    async with lab.opened() as run:
        broken = run.do(sh("broken", "exit 1", retries=0))
        endings = await run.gather(broken, refuse(), asyncio.sleep(0, "fine"), keep_going=True)
        assert [type(ending) for ending in endings] == [JobFailed, Fail, str]
        with pytest.raises(ValueError, match="bug"):
            await run.gather(run.step("step", int, "bug"), run.do(sh("slow", "sleep 0.3")), keep_going=True)
    assert lab.outcomes()["slow"] == ["accepted"]


async def test_cancelling_a_gather_stops_its_launches_before_it_returns(lab):
    async with lab.opened() as run:
        both = asyncio.create_task(run.gather(*(run.do(sh(name, "gate never")) for name in "ab")))
        await until(lambda: len(lab.launched) == 2)
        both.cancel()
        await asyncio.wait([both])
        assert [launch.outcome for name in "ab" for launch in run.launches(name)] == ["cancelled"] * 2


async def test_each_scope_keeps_its_own_report(lab):
    with pytest.raises(RunPaused):
        async with lab.opened() as run:
            run.report("whole")
            run.scope("a").report({"stage": "build"})
            run.scope("a").scope("b").report(1)
            run.scope("a").report({"stage": "review"})
            await run.block("mine", "Stop.")
    stored = runs.find("r")
    assert (stored.status()["value"], stored.status()["reports"]) == ("whole", {"a": {"stage": "review"}, "a/b": 1})
    assert [stored.value(), stored.value("a/b"), stored.value("absent")] == ["whole", 1, None]


async def test_a_named_command_is_recorded_whatever_its_ending(lab):
    async def commands(word, env=None, **options):
        async with lab.opened(**options) as run:
            return [
                await run.exec(f"echo {word} | tee -a ran", name="passes", env=env),
                await run.exec("echo failed | tee -a ran; exit 3", name="fails"),
                await run.exec("echo hung | tee -a ran; sleep 600", name="hangs", timeout=1),
            ]

    first = await commands("one")
    assert [(it.ok, it.output.strip()) for it in first] == [(True, "one"), (False, "failed"), (False, "hung")]
    again = await commands("one")
    assert again == first and [it.failure for it in again] == [it.failure for it in first]
    await commands("two")
    await commands("two", redo=["fails"])
    await commands("two", env={"API_TOKEN": "hush"})
    assert (lab.cli.cwd / "ran").read_text().split() == ["one", "failed", "hung", "two", "failed", "two"]
    assert not [path for path in lab.run_folder.rglob("*") if path.is_file() and b"hush" in path.read_bytes()]


async def test_a_command_that_was_cut_off_is_not_recorded(lab):
    script = "test -e begun && echo again && exit; touch begun; sleep 600"
    async with lab.opened() as run:
        command = asyncio.create_task(run.exec(script, name="build"))
        await until((lab.cli.cwd / "begun").exists)
        command.cancel()
        await asyncio.wait([command])
    async with lab.opened() as run:
        assert (await run.exec(script, name="build")).output.strip() == "again"
        with pytest.raises(BadCall, match="build"):
            await run.step("build", int)
