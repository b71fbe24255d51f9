"""Work that was paid for is neither thrown away nor done again."""

import signal
from pathlib import Path

import pytest
from lab import sh
from pydantic import BaseModel, create_model
from support import is_alive, wait_until
from workspace.folders import write

from inspan import Command, Job, JobFailed, RunPaused, runs
from inspan.harness import JsonReader, Report

ONE_JOB = """
    JOB = sh("job", "gate go; printf built")
    async def main(run):
        pass
        return (await run.do(JOB)).text
"""
SLIPS = {
    "mian()": 1,
    "raise Fail('Not today.')": 1,
    "raise SystemExit(2)": 1,
    "await run.do('no job')": 64,
    "await run.step('twice', int); await run.step('twice', int)": 64,
    "await run.do(sh('other', 'true', check=lambda result: 1 / 0))": 1,
    "await asyncio.gather(run.do(JOB), run.step('step', int, 'bug'))": 1,
    "async with asyncio.TaskGroup() as group: group.create_task(run.do(JOB)); await run.step('step', int, 'bug')": 1,
}
THREADS = "await asyncio.gather(*(asyncio.get_running_loop().run_in_executor(None, time.sleep, 0.5) for _ in 'ab'))"


@pytest.fixture
def orphan(lab):
    lab.write(ONE_JOB)
    controller = lab.start()
    seen = lab.wait_for("job")
    lab.cli.kill(controller)
    return seen


def test_an_orphan_outlives_every_slip_of_the_workflow_and_is_then_adopted(lab, orphan):
    for slip, code in SLIPS.items():
        lab.write(ONE_JOB.replace("pass", slip))
        lab.resume(code=code)
        assert is_alive(orphan.pid), slip
    lab.write(ONE_JOB.replace("pass", f"{THREADS}; mark('through')"))
    controller = lab.start_resume()
    lab.wait_for_mark("through")
    lab.open("go")
    assert lab.cli.finish(controller).json["value"] == "built"
    assert lab.outcomes()["job"] == ["accepted"]


def test_cancel_stops_the_orphan_that_a_failed_resume_left(lab, orphan):
    lab.edit("pass", "mian()")
    lab.resume(code=1)
    assert lab.states() == {"job": "running"}
    lab.cli("cancel", "r")
    assert (is_alive(orphan.pid), lab.outcomes()) == (False, {"job": ["cancelled"]})


async def test_a_watcher_that_raises_costs_no_launch(lab):
    async with lab.opened(watch=lambda progress: 1 / 0) as run:
        assert (await run.do(sh("job", "printf built"))).text == "built"
    assert lab.outcomes() == {"job": ["accepted"]}


def plan_type(doc=None, **fields):
    step = create_model("Step", __doc__=doc, line=(int, 1), **fields)
    return create_model("Plan", __doc__=doc, steps=(list[step], []))


async def test_a_type_counts_by_its_shape(lab):
    async def plan(kind):
        async with lab.opened() as run:
            await run.do(sh("job", "echo {}", returns=kind))
            await run.decide("amend", "Which plan?", returns=kind)

    with pytest.raises(RunPaused):
        await plan(plan_type())
    runs.find("r").answer("amend", "{}")
    await plan(plan_type("A new docstring."))
    assert lab.launched == ["job"]
    for launches, field in enumerate(("description", "title"), 2):  # Fields, not JSON Schema's words.
        with pytest.raises(RunPaused):
            await plan(plan_type(**{field: (str, "")}))
        assert len(lab.launched) == launches


def test_a_moved_state_folder_repeats_nothing(lab, tmp_path):
    lab.write("""
        def locate(result: Result) -> Path:
            mark("locate")
            return result.files["draft"]
        def size(path: Path) -> int:
            mark("size")
            return path.stat().st_size
        def check(result):
            result.note(where=str(result.files["draft"]))
        async def main(run):
            draft = await run.do(sh("draft", "printf text > $INSPAN_OUT/draft", check=check))
            path = await run.step("locate", locate, draft)
            await run.step("size", size, path)
            await run.do(sh("read", f"cat {path}", inputs={"draft": path}, after=draft))
            await run.decide("ship", "Ship?", show={"draft": path})
            return [path.read_text(), Path(draft.notes["where"]).read_text()]
    """)
    lab.run(code=3)
    lab.cli.home = lab.cli.home.rename(tmp_path / "moved")
    lab.cli.env["INSPAN_HOME"] = str(lab.cli.home)
    assert lab.cli("answer", "r", "ship", "yes", "--json").json["value"] == ["text", "text"]
    assert (lab.launched, lab.marks) == (["draft", "read"], ["locate", "size"])


class Finding(BaseModel):
    line: int


@pytest.mark.parametrize(
    ("message", "kind", "value"),
    [
        ('I looked at it.\n{"line": 7}', Finding, Finding(line=7)),
        ('Here it is: {"line": 7}', Finding, Finding(line=7)),
        ('The dict {a: b} at [1] is "wrong.\r\n\r\n{\r\n  "line": 7\r\n}\r\n', Finding, Finding(line=7)),
        ('Two findings:\n[{"line": 7}, {"line": 8}]', list[Finding], [Finding(line=7), Finding(line=8)]),
        ('Here:\n{"a": "} and {"}', dict[str, str], {"a": "} and {"}),
        ('Here:\n{"rejected": {"line": 7}}', Finding, None),
        ('Cut off:\n[{"line": 7}, {"line": 8}', Finding, None),
        ('Either {"line": 7} or, I cannot tell, the next.', Finding, None),
        ("The tests that failed were 3 of 7", int, None),
        ("That is not true", bool, None),
    ],
)
async def test_bare_json_after_a_sentence_is_the_value_unless_it_is_only_a_part(lab, message, kind, value):
    job = Job("job", "Find it.", returns=kind, attempts=1)
    async with lab.opened(worker=Command(["printf", "%s", message])) as run:
        (ending,) = await run.all([job], keep_going=True)
    assert (None if isinstance(ending, JobFailed) else ending.value) == value


def prompts(lab):
    return [Path(launch["dir"], "prompt.md").read_text() for launch in runs.find(lab.run_folder).launches()]


@pytest.mark.parametrize("fault", ["exit 1", "gate never", "kill -9 $PPID"], ids=["crash", "timeout", "lost"])
async def test_a_retry_is_told_that_an_earlier_launch_may_have_left_edits(lab, fault):
    job = sh("job", f"if first_time a; then touch half; {fault}; fi", timeout=2 if "gate" in fault else None)
    async with lab.opened() as run:
        await run.do(job)
    first, *_, last = prompts(lab)
    assert first == job.prompt and "edits" in last


class Limited(Command):
    """Like a CLI that reports its tokens only at the end of a turn: each line of its output is a tool call."""

    def reader(self, fork):
        class Reader(JsonReader):
            def on_event(self, event):
                yield self.call("1", "edit", event)

            def report(self, code):
                return Report("blocked" if code else "ok", reason="usage limit")

        return Reader()


@pytest.mark.parametrize("calls", [0, 1])
async def test_a_launch_that_a_limit_stopped_has_worked_if_it_called_a_tool(lab, calls):
    async def flow():
        async with lab.opened(worker=Limited(lab.worker.argv)) as run:
            await run.do(sh("job", "echo {}; " * calls + "! first_time a"))
            return run.usage.launches

    with pytest.raises(RunPaused, match="usage limit"):
        await flow()
    assert (await flow(), "edits" in prompts(lab)[-1]) == (1 + calls, bool(calls))


def test_a_launch_after_an_interrupted_one_is_told_so_too(lab):
    lab.write(ONE_JOB)
    controller = lab.start()
    lab.wait_for("job")
    controller.send_signal(signal.SIGINT)
    lab.cli.finish(controller, code=130)
    lab.open("go")
    lab.resume()
    assert ["edits" in prompt for prompt in prompts(lab)] == [False, True]


def test_a_plugin_that_gives_a_priced_command_keeps_its_price(lab, tmp_path):
    plugin = {
        "acme.py": "from inspan import Command\ndef worker(model): return Command(['cat'], cost=0.4)\n",
        "acme-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme\nVersion: 1\n",
        "acme-1.dist-info/entry_points.txt": "[inspan.workers]\nacme = acme:worker\n",
    }
    write(tmp_path / "site", plugin)
    lab.cli.env["PYTHONPATH"] = ":".join(filter(None, [str(tmp_path / "site"), lab.cli.env.get("PYTHONPATH")]))
    lab.write("async def main(run): await run.all(Job(name, 'Go.') for name in 'abc')")
    assert lab.run("--worker", "acme", "--max-cost", "0.4", code=2).json["usage"]["cost"] == 0.4
    assert lab.resume("--max-cost", "5").json["usage"]["cost"] == pytest.approx(1.2)


def test_cancel_keeps_the_finished_launch_of_a_worker_that_it_cannot_make(lab):
    lab.write("""
        class Mine(Command):
            name = "mine"
        async def main(run):
            return (await run.do(sh("job", "gate go; printf built", worker=Mine(run.worker.argv, cost=3)))).text
    """)
    controller = lab.start()
    keeper = lab.wait_for("job").keeper
    lab.cli.kill(controller)
    lab.open("go")
    wait_until(lambda: not is_alive(keeper), "the launch to end")
    assert lab.cli("cancel", "r", "--json").json["state"] == "cancelled"
    status = lab.resume().json
    assert (status["value"], status["usage"]["cost"], lab.launched) == ("built", 3, ["job"])
