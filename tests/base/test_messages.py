"""`inspan tell`: a message reaches its job or scope once, and costs no work, attempt or retry."""

import asyncio

import pytest
from lab import sh
from support import is_alive, until, wait_until

from inspan import BadCall, Budget, RunPaused, Told, runs
from inspan.core.jobs import supervisor
from inspan.testing import Act, ScriptedWorker

# The lab's worker runs the last line of its prompt that begins with "$ ", so a message can change what it does.


def prompts(lab, job):
    return [(lab.run_folder / "launches" / it.launch / "prompt.md").read_text() for it in lab.starts(job)]


def stored(lab):
    return runs.find(lab.run_folder)


def test_a_running_job_keeps_its_work_and_its_turn_and_spends_nothing(lab):
    lab.write("""
        async def main(run):
            script = "echo edit > kept; echo one > $INSPAN_OUT/one; echo halfway; signal begun; gate never"
            reset = lambda: Path("kept").write_text("")
            a = sh("a", script, outputs=["one", "two"], attempts=1, retries=0, prepare=reset)
            results = await run.all([a, sh("b", "echo b")])
            await run.do(sh("later", "echo later"))
            return [it.text for it in results[0].messages], [file.read_text() for file in results[0].files.values()]
    """)
    controller = lab.start("-j", "1")
    lab.wait_for_signal("begun")
    several = lab.cli("tell", "r", "which?", code=64).err
    assert "a (running)" in several and "b (pending)" in several
    assert "not asked for yet" in lab.cli("tell", "r", "for later", "--job", "later").err
    lab.cli("tell", "r", "typo", "--job", "nosuch")
    lab.cli("tell", "r", "for b", "--job", "b")
    (lab.cli.cwd / "note").write_bytes(b"\xef\xbb\xbf$ cat kept > $INSPAN_OUT/two\r\n\r\n")
    lab.cli("tell", "r", "@note", "--job", "a")
    done = lab.cli.finish(controller)

    assert done.json["value"] == [["$ cat kept > $INSPAN_OUT/two"], ["one\n", "edit\n"]]
    assert lab.launched == ["a", "a", "b", "later"]
    assert lab.outcomes() == {"a": ["interrupted", "accepted"], "b": ["accepted"], "later": ["accepted"]}
    assert "You said: halfway" in prompts(lab, "a")[1]
    assert "for b" in prompts(lab, "b")[0] and "for later" in prompts(lab, "later")[0]
    assert "no launch of this job got the message 'typo'" in done.err
    assert "a: told: $ cat kept" in lab.cli("logs", "r").out
    assert lab.resume().json["usage"]["launches"] == 4
    assert "--redo a" in lab.cli("tell", "r", "too late", "--job", "a", code=64).err


def test_a_failed_job_goes_again_with_fresh_attempts_even_inside_a_recorded_step(lab):
    lab.write("""
        def good(result):
            if result.text != "good\\n":
                raise Reject("not good")
        async def main(run):
            async def tolerant():
                [ending] = await run.all([sh("a", "echo bad", check=good, attempts=2)], keep_going=True)
                return ending.text
            return await run.step("outer", tolerant)
    """)
    assert lab.run().json["value"] == "bad\n"
    told = lab.cli("tell", "r", "$ first_time a && echo nearly || echo good", "--json")
    assert told.json["value"] == "good\n"
    assert lab.outcomes() == {"a": ["rejected"] * 3 + ["accepted"]}


def test_a_job_that_failed_under_a_live_controller_goes_again(lab):
    lab.write("""
        async def main(run):
            async def alone():
                return (await run.do(sh("alone", "exit 1", retries=0))).text
            async def group():
                results = await run.all([sh("a", "exit 1", retries=0), sh("slow", "gate go")])
                return results[0].text
            return await run.gather(alone(), group())
    """)
    controller = lab.start()
    wait_until(lambda: lab.launched and list(lab.states().values()).count("failed") == 2)
    for job in ("alone", "a"):
        assert stored(lab).tell(f"$ printf {job}", job=job).taken
    lab.wait_for("a", 2)
    lab.open("go")
    assert lab.cli.finish(controller).json["value"] == ["alone", "a"]


async def test_a_rival_that_failed_goes_again_while_the_race_is_open(lab):
    told = []
    async with lab.opened(watch=told.append) as run:
        race = asyncio.ensure_future(run.first("race", [sh("a", "exit 1", retries=0), sh("slow", "gate never")]))
        await until(lambda: any(it.kind == "failed" for it in told))
        await asyncio.to_thread(stored(lab).tell, "$ printf told", job="a")
        assert (await race).text == "told"


def test_with_no_controller_the_live_launch_is_adopted_and_told(lab):
    lab.write("""
        async def main(run):
            return (await run.do(sh("a", "gate never", retries=0))).text
    """)
    controller = lab.start()
    first = lab.wait_for("a")
    lab.cli.kill(controller)
    assert lab.cli("tell", "r", "$ echo told").out == "told\n"
    assert lab.outcomes() == {"a": ["interrupted", "accepted"]}
    assert not is_alive(first.pid)


async def test_a_message_during_the_check_is_not_lost_and_one_from_a_launch_is_refused(lab):
    def check(result):
        if not result.messages:
            stored(lab).tell(f"$ {lab.cli.program} tell {lab.run_folder} hello 2>&1; true")

    async with lab.opened() as run:
        result = await run.do(sh("a", "echo first", check=check, attempts=1))
        with pytest.raises(BadCall, match="empty"):
            stored(lab).tell(" \n")
        with pytest.raises(BadCall, match="100,000"):
            stored(lab).tell("x" * 100_001)
    assert "a worker cannot send a message" in result.text
    assert len(stored(lab).messages()) == 1


async def test_a_slip_in_a_name_is_refused_and_the_next_of_a_series_is_not(lab):
    async with lab.opened() as run:
        await run.do(sh("write-a1", "true"))
        for slip in ("wirte-a1", "writea1", "Write-A1", "rewrite-a1"):
            with pytest.raises(BadCall, match=r"write-a1\n.* add --later"):
                stored(lab).tell("x", job=slip)
        stored(lab).tell("x", job="rewrite-a1", later=True)
        stored(lab).tell("x", job="write-b12")
    assert [it["to"] for it in stored(lab).messages()] == ["rewrite-a1", "write-b12"]


async def test_a_tool_call_is_waited_for_within_a_bound_and_what_was_spent_counts(lab, tmp_path, monkeypatch):
    worker = ScriptedWorker(tmp_path / "script", {"a": [Act(hold=True, input_tokens=7, cost=0.5), Act(cost=0.25)]})
    monkeypatch.setattr(supervisor.Follower, "is_in_a_tool", True)
    monkeypatch.setattr(supervisor, "TOOL_WAIT", 0.2)
    spent = asyncio.Event()

    def watch(progress):
        if progress.usage and progress.usage.tokens:
            spent.set()

    async with lab.opened(worker=worker, watch=watch, budget=Budget(cost=5)) as run:
        job = asyncio.ensure_future(run.do(sh("a", "work")))
        await spent.wait()
        stored(lab).tell("change course")
        await job
        assert (run.usage.launches, run.usage.tokens, run.usage.cost) == (2, 7, 0.75)


async def test_a_scope_hears_through_its_job_and_through_an_open_decision(lab):
    async def flow(run):
        lane = run.scope("lane")
        lane.listen()
        built = await lane.do(sh("build", "gate never"), messages_after=0)
        heard = built.messages[-1].id
        try:
            async with lane.listening(heard):
                await lane.decide("approve", "Ship?")
        except Told as told:
            lane.listen("it has shipped")
            return [it.text for it in (*built.messages, *told.messages)], await lane.decide("again", "Now?")

    async def person():
        await until(lambda: lab.launched)
        stored(lab).tell("$ echo built")
        await until(lambda: stored(lab).summary()["decisions"])
        stored(lab).tell("move it")
        await until(lambda: [it["name"] for it in stored(lab).summary()["decisions"]] == ["lane/again"])

    async def with_a_person(run):
        going = asyncio.ensure_future(flow(run))
        with run.working:
            await person()
        return await going

    with pytest.raises(RunPaused):
        async with lab.opened() as run:
            await with_a_person(run)
    stored(lab).answer("lane/again", "no", reason=" too risky\r\n")
    with pytest.raises(BadCall, match="lane takes no more messages: it has shipped"):
        stored(lab).tell("one more")
    async with lab.opened() as run:
        assert await flow(run) == (["$ echo built", "move it"], False)
        assert run.scope("lane").reason("again") == "too risky"
    assert lab.launched == ["lane/build"] * 2
