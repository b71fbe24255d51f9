"""`open_run` and the calls of a `Run`, from a program."""

import asyncio
import json
import multiprocessing
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
from lab import sh
from pydantic import BaseModel
from support import until

from inspan import BadCall, Budget, Command, Job, JobFailed, Reject, RunBusy, RunPaused, open_run, runs, shell


@pytest.fixture
def opened(lab):
    return lab.opened


class Finding(BaseModel):
    line: int


@dataclass
class Stamp:
    day: date
    where: Path


async def test_a_command_gets_the_whole_protocol(lab, opened):
    (lab.cli.cwd / "tree/deep").mkdir(parents=True)
    (lab.cli.cwd / "tree/deep/c").write_text("three")
    inputs = {"a": "one", "sub/b": b"two", "tree": lab.cli.cwd / "tree"}
    program = """import json, os, sys
files = {name: open(os.environ["INSPAN_IN"] + "/" + name).read() for name in ("a", "sub/b", "tree/deep/c")}
print(json.dumps({"stdin": sys.stdin.read(), "cwd": os.getcwd(), **files, **os.environ}))"""
    worker = Command([sys.executable, "-c", program], env={"EXTRA": "yes"})
    async with opened() as run:
        result = await run.scope("s").do(Job("j", "Ünï\r\n", inputs=inputs, worker=worker, returns=dict[str, str]))
    seen = result.value
    assert [seen[key] for key in ("stdin", "a", "sub/b", "tree/deep/c")] == ["Ünï\r\n", "one", "two", "three"]
    assert [seen[f"INSPAN_{key}"] for key in ("JOB", "LAUNCH", "ATTEMPT", "ACCESS")] == [
        "s/j",
        result.launch,
        "1",
        "write",
    ]
    assert (seen["cwd"], seen["EXTRA"]) == (str(lab.cli.cwd), "yes")
    assert json.loads(Path(seen["INSPAN_SCHEMA"]).read_text())["type"] == "object"
    assert result.usage.cost is None


async def test_a_typed_value_is_validated_corrected_and_replayed(lab, opened):
    script = r"""if first_time a; then echo '{"line": "x"}'; else printf 'Here:\n```json\n{"line": 7}\n```\n'; fi"""
    for _ in range(2):
        async with opened() as run:
            assert (await run.do(sh("job", script, returns=Finding))).value == Finding(line=7)
    assert lab.outcomes() == {"job": ["rejected", "accepted"]}
    assert "line: Input should be a valid integer" in lab.status()["jobs"][0]["launches"][0]["reason"]


async def test_after_renders_the_history_and_a_session_is_plain_json(opened):
    async with opened(worker=Command(["cat"])) as run:
        first = await run.do(Job("one", "Remember plum."))
        second = await run.do(Job("two", "Which fruit?", after=json.loads(json.dumps(first.session))))
    assert second.text.index("Remember plum.") < second.text.index("Which fruit?")
    assert len(second.session["turns"]) == 2
    async with opened() as run:
        assert (await run.do(Job("two", "Which fruit?", after=first))).launch == second.launch


async def test_a_step_passes_through_json_and_its_annotation_the_first_time_too(opened):
    calls = []

    def stamp(where, tags) -> Stamp:
        calls.append(where)
        return Stamp(date(2031, 1, 5), where)

    for where in ("a", "a", "b"):
        async with opened() as run:
            assert await run.step("stamp", stamp, Path(where), {"x", "y"}) == Stamp(date(2031, 1, 5), Path(where))
            assert await run.step("plain", lambda: (1, Path("p"))) == [1, "p"]
    assert calls == [Path("a"), Path("b")]


async def test_a_step_that_raises_records_nothing(opened):
    with pytest.raises(ZeroDivisionError):
        async with opened() as run:
            await run.step("step", lambda: 1 / 0)
    async with opened() as run:
        assert await run.step("step", lambda: 2) == 2


async def test_a_name_used_twice_is_an_error_that_names_it(lab, opened):
    with pytest.raises(BadCall, match="'fix' is used twice"):
        async with opened() as run:
            for _ in range(2):
                await run.do(sh("fix", "true"))
    assert lab.launched == ["fix"]


@pytest.mark.parametrize("name", ["../../out", "a\0b", "$(touch x)\n'", "bad\udcffbyte", "名" * 1000])
async def test_a_name_is_any_text(lab, opened, name):
    launches = set()
    for _ in range(2):
        async with opened(worker=Command(["true"])) as run:
            launches.add((await run.do(Job(name, "Work."))).launch)
    assert [path.name for path in (lab.run_folder / "launches").iterdir()] == list(launches)


@pytest.mark.parametrize(("check", "error"), [(lambda _: False, BadCall), (lambda _: 1 / 0, ZeroDivisionError)])
async def test_a_faulty_check_fails_the_run_and_its_candidate_waits_for_the_fix(lab, opened, check, error):
    with pytest.raises(error):
        async with opened() as run:
            await asyncio.gather(run.do(sh("job", "true", check=check, attempts=1)), return_exceptions=True)
    assert lab.status()["state"] == "failed"
    async with opened() as run:
        await run.do(sh("job", "true", check=lambda _: None, attempts=1))
    assert (lab.launched, lab.outcomes()) == (["job"], {"job": ["accepted"]})


async def test_a_verdict_is_not_run_again_unless_recheck_asks(lab, opened):
    def strict(result):
        if result.text == "1\n":
            raise Reject("no longer good")

    for check, recheck, text in [(None, False, "1\n"), (strict, False, "1\n"), (strict, True, "2\n")]:
        async with opened(recheck=recheck) as run:
            assert (await run.do(sh("job", "echo $INSPAN_ATTEMPT", check=check))).text == text
    assert lab.outcomes() == {"job": ["rejected", "accepted"]}


async def test_recheck_can_accept_what_a_check_wrongly_rejected(lab, opened):
    def wrong(result):
        raise Reject("too strict", final=True)

    with pytest.raises(JobFailed):
        async with opened() as run:
            await run.do(sh("job", "true", check=wrong))
    async with opened(recheck=True) as run:
        await run.do(sh("job", "true"))
    assert (lab.launched, lab.outcomes()) == (["job"], {"job": ["accepted"]})


async def test_checks_hold_no_slot_and_block_no_other_job(lab, opened):
    together = threading.Barrier(40, timeout=100)

    def meet(result):
        together.wait()

    async with opened(concurrency=1) as run:

        async def reviewed(result):
            await run.scope(result.launch).do(sh("review", "true"))

        await run.do(sh("job", "true", check=reviewed))
        await run.all(sh(f"job{n}", "true", check=meet) for n in range(40))
    assert lab.launched[:2] == ["job", f"{lab.starts()[0].launch}/review"]
    assert lab.most_at_once() == 1


async def test_a_shell_check_rejects_with_its_output(lab, opened):
    check = shell('test "$(cat $INSPAN_OUT/a)" = 2 || { echo "wrong in $PWD" >&2; exit 4; }')
    async with opened() as run:
        await run.do(sh("job", "echo $INSPAN_ATTEMPT > $INSPAN_OUT/a", check=check))
        with pytest.raises(JobFailed, match=r"ran past 0\.2 seconds"):
            await run.do(sh("slow", "true", check=shell(["sleep", "600"], timeout=0.2), attempts=1))
    assert f"exited with 4\nwrong in {lab.cli.cwd}" in lab.status()["jobs"][0]["launches"][0]["reason"]


async def test_all_lets_every_sibling_finish_then_raises_the_first_failure_in_order(lab, opened):
    problem = "echo no > $INSPAN_PROBLEM"
    jobs = [sh("a", f"gate b; {problem}"), sh("b", f"{problem}; signal b"), sh("c", "gate b")]
    with pytest.raises(JobFailed) as failed:
        async with opened() as run:
            await run.all(jobs)
    assert (failed.value.name, failed.value.outcome) == ("a", "problem")
    assert lab.outcomes()["c"] == ["accepted"]


async def test_a_sibling_rejection_with_one_reason_sends_back_all(lab, opened):
    def never(results):
        with pytest.raises(TypeError):
            results["a"] = None
        raise Reject("they disagree")

    async with opened() as run:
        endings = await run.all([sh("a", "true", attempts=1), sh("b", "true", attempts=2)], never, keep_going=True)
    assert [len(ending.launches) for ending in endings] == [1, 2]


async def test_first_passes_over_failures_and_raises_if_all_fail(opened):
    bad = "echo no > $INSPAN_PROBLEM; signal failed"
    async with opened() as run:
        assert (await run.first("one", [sh("a", bad), sh("b", "gate failed; echo b")])).text == "b\n"
        with pytest.raises(JobFailed, match="'c'"):
            await run.first("two", [sh("c", bad), sh("d", bad)])


async def test_cancelling_a_task_stops_its_launch_waits_and_counts_it(lab, opened):
    async with opened() as run:
        task = asyncio.create_task(run.do(sh("job", "gate never")))
        forgotten = asyncio.create_task(run.do(sh("forgotten", "gate never")))
        await until(lambda: len(lab.launched) == 2)
        task.cancel()
        await asyncio.wait([task])
        assert run.usage.launches == 1
    assert forgotten.cancelled()
    assert lab.outcomes() == {"job": ["cancelled"], "forgotten": ["cancelled"]}
    assert not lab.cli.leftovers()


async def test_jobs_launch_in_the_order_given_and_a_cancelled_one_leaves_the_line(lab, tmp_path):
    (tmp_path / "slow").write_bytes(bytes(20 * 2**20))
    (tmp_path / "quick").touch()
    inputs = {"a": "slow", "b": "quick", "c": "quick", "d": "quick"}
    async with open_run(lab.run_folder, worker=lab.worker, concurrency=1) as run:
        jobs = [sh(name, "gate go", inputs={"in": tmp_path / file}) for name, file in inputs.items()]
        tasks = [asyncio.create_task(run.do(job)) for job in jobs]
        await asyncio.to_thread(lab.wait_for)
        tasks.pop(1).cancel()
        lab.open("go")
        await asyncio.gather(*tasks)
    assert lab.launched == ["a", "c", "d"]


async def test_a_pause_waits_for_siblings_and_for_the_workflows_own_waits(lab, opened):
    async def late(run):
        await asyncio.sleep(0.5)
        await run.do(sh("late", "sleep 0.3"))

    with pytest.raises(RunPaused) as paused:
        async with opened() as run, asyncio.TaskGroup() as group:
            group.create_task(run.decide("go", "Go?"))
            group.create_task(late(run))
    assert paused.value.blocker.kind == "decision"
    assert lab.outcomes() == {"late": ["accepted"]}
    assert not asyncio.current_task().cancelling()


async def test_a_decision_that_is_not_awaited_is_no_yes(lab):
    with pytest.raises(TypeError, match="needs `await`"):
        async with open_run(lab.run_folder) as run:
            if run.decide("ship", "Ship?"):
                pytest.fail("nobody was asked")


async def test_a_pause_inside_a_check_pauses_the_run(lab, opened):
    async def flow(**options):
        async with opened(**options) as run:

            async def reviewed(result):
                await run.scope(result.launch).do(sh("review", "true"))

            await run.do(sh("job", "true", check=reviewed))

    with pytest.raises(RunPaused, match="budget"):
        await flow(budget=Budget(launches=1))
    with pytest.raises(RunPaused, match="budget"):
        await flow()
    await flow(budget=Budget())
    assert len(lab.launched) == 2


async def test_a_run_has_one_controller_and_no_forked_child_keeps_its_lock(lab, opened):
    context = multiprocessing.get_context("fork")
    started, leave = context.Event(), context.Event()
    async with opened():
        with pytest.raises(RunBusy):
            async with opened():
                pass
        child = context.Process(target=lambda: (started.set(), leave.wait(100)))
        child.start()
        started.wait(100)
    assert not runs.find(lab.run_folder).has_controller
    leave.set()
    child.join()


async def test_a_long_message_stays_on_disk_and_whole(opened):
    for _ in range(2):
        async with opened() as run:
            result = await run.do(sh("job", "head -c 300000 /dev/zero | tr '\\0' x"))
        assert result.text == "x" * 300_000


async def test_a_hard_link_in_the_outputs_is_cut_from_its_other_name(lab, opened):
    source = lab.cli.cwd / "source"
    source.write_text("first")
    async with opened() as run:
        result = await run.do(sh("job", "ln source $INSPAN_OUT/a"))
    source.write_text("second")
    assert result.files["a"].read_text() == "first"


async def test_a_folder_input_that_holds_the_run_does_not_copy_it(lab):
    (lab.cli.cwd / "doc").touch()
    async with open_run(lab.cli.cwd / "run", worker=lab.worker) as run:
        assert (await run.do(sh("job", "ls $INSPAN_IN/all", inputs={"all": lab.cli.cwd}))).text == "doc\n"
    assert lab.cli.status("run")["state"] == "done"
    (lab.cli.cwd / "run/mine").touch()
    lab.cli("rm", "run")
    assert [path.name for path in (lab.cli.cwd / "run").iterdir()] == ["mine"]


async def test_a_folder_with_files_that_inspan_would_delete_is_refused(lab):
    (lab.cli.cwd / "commands/deploy").mkdir(parents=True)
    with pytest.raises(BadCall, match="folder of its own"):
        async with open_run(lab.cli.cwd):
            pass
    assert [path.name for path in lab.cli.cwd.rglob("*")] == ["commands", "deploy"]


async def test_a_worker_whose_settings_are_not_stored_is_not_made_up_without_them(lab):
    async with open_run(lab.run_folder, worker=Command(["true"], env={"MODE": "safe"})):
        pass
    with pytest.raises(BadCall, match="pass it again"):
        async with open_run(lab.run_folder) as run:
            await run.do(Job("job", "Work."))


async def test_a_step_holds_off_a_pause_whatever_it_waits_on(opened):
    async def queued():
        queue = asyncio.Queue()
        asyncio.get_running_loop().call_later(0.5, queue.put_nowait, "posted")
        return await queue.get()

    with pytest.raises(RunPaused):
        async with opened() as run:
            await asyncio.gather(run.step("post", queued), run.decide("go", "Go?"))
    async with opened() as run:
        assert await run.step("post", str) == "posted"


async def test_a_suspended_check_pauses_the_run_beside_a_task_that_never_ends(opened):
    with pytest.raises(RunPaused):
        async with opened() as run, asyncio.TaskGroup() as group:
            group.create_task(asyncio.sleep(600))
            await run.do(sh("job", "true", check=lambda _: run.decide("go", "Go?")))


async def test_a_check_whose_own_job_fails_costs_nothing_on_a_second_pass(lab, opened):
    for _ in range(2):
        async with opened() as run:
            review = sh("review", "echo no > $INSPAN_PROBLEM")
            job = sh("job", "true", check=lambda result, review=review: run.scope(result.launch).do(review))
            [ending] = await run.all([job], keep_going=True)
        assert (ending.outcome, len(lab.launched)) == ("problem", 2)


async def test_an_answer_is_void_if_the_file_changed_while_a_live_controller_waited(lab, opened):
    (patch := lab.cli.cwd / "patch").write_text("reviewed")
    async with opened() as run:
        stored = runs.find(lab.run_folder)
        busy = asyncio.create_task(run.do(sh("busy", "gate never")))
        decided = asyncio.create_task(run.decide("ship", "Ship?", show={"patch": patch}))
        await until(lambda: stored.summary()["decisions"])
        patch.write_text("unreviewed")
        with pytest.raises(BadCall, match="has changed since you saw it"):
            await asyncio.to_thread(stored.answer, "ship", "yes")
        await asyncio.to_thread(stored.answer, "ship", "no")
        assert await decided is False
        busy.cancel()


async def test_a_folder_can_be_an_output_and_a_first_can_be_redone(lab, opened):
    for redo in ([], ["race"]):
        async with opened(redo=redo) as run:
            result = await run.first("race", [sh("a", "cd $INSPAN_OUT; mkdir site; touch site/x", outputs=["site"])])
    assert (list(result.files), lab.launched) == (["site/x"], ["a", "a"])


async def test_a_prepare_that_runs_a_job_is_refused(opened):
    with pytest.raises(BadCall, match="holds a slot"):
        async with opened(concurrency=1) as run:
            await run.do(sh("job", "true", prepare=lambda: run.do(sh("inner", "true"))))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"outputs": ["../a"]}, "stays inside out/"),
        ({"outputs": ["/etc/a"]}, "stays inside out/"),
        ({"outputs": "a.md"}, "must be a list"),
        ({"inputs": {"a/../../b": ""}}, "stays inside in/"),
        ({"inputs": {"a": "", "a/b": ""}}, "also the folder"),
        ({"inputs": {"a": 3}}, "str, bytes or a Path"),
        ({"inputs": {"previous/a": ""}}, "kept for a rejected"),
        ({"access": "read", "outputs": ["a"]}, "read-only"),
        ({"attempts": 0}, "1 or more"),
        ({"timeout": -1}, "above 0"),
        ({"worker": "claude"}, "not a worker"),
        ({"check": "pytest"}, "shell"),
        ({"after": {"version": 99}}, "damaged session"),
    ],
)
def test_a_bad_job_is_refused_with_its_cause(fields, words):
    with pytest.raises(BadCall, match=words):
        Job("job", "Work.", **fields)


def test_importing_writes_nothing_and_loads_nothing_heavy(cli):
    program = "import sys; from inspan import *; print(sorted({'pydantic', 'rich', 'psutil'} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", program], env=cli.env, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr, cli.home.exists()) == ("[]\n", "", False)


def test_annotations_may_name_what_only_a_type_checker_imports(lab):
    """Python 3.14 needs no quotes around them."""
    source = """
        def double(number: "Unknown") -> int:
            return 2 * number
        async def main(run: "Unknown", number: int) -> "Unknown":
            return await run.step("double", double, number)
    """
    lab.write(source.replace('"Unknown"', "Unknown") if sys.version_info >= (3, 14) else source)
    assert lab.run("number=4").json["value"] == 8
