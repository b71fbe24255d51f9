"""The rows of the interruption table in docs/guarantees.md, by real signals."""

import os
import pty
import signal
import subprocess

import pytest
from acceptance.launchers import variants
from support import is_alive, wait_until

ONE_JOB = """
    async def main(run):
        return (await run.do(sh("job", "gate go; echo done", prepare=lambda: mark("prepared")))).text
"""


def test_a_running_worker_is_adopted(lab):
    lab.write(ONE_JOB)
    first = lab.start()
    lab.wait_for("job")
    assert lab.status()["state"] == "running"
    lab.cli.kill(first)
    status = lab.status()
    assert (status["state"], status["blocker"]["next"]) == ("orphaned", "inspan resume r")
    second = lab.start_resume()
    lab.wait_for_adoption()
    lab.open("go")
    assert lab.cli.finish(second).json["value"] == "done\n"
    assert (lab.launched, lab.marks) == (["job"], ["prepared"])


def test_a_worker_that_finished_meanwhile_is_collected_and_the_next_job_starts(lab):
    lab.write("""
        async def main(run):
            built = await run.do(sh("build", "gate go; echo built", check=lambda result: mark(result.text.strip())))
            return (await run.do(sh("review", "cat $INSPAN_IN/it", inputs={"it": built.text}))).text
    """)
    controller = lab.start()
    worker = lab.wait_for("build")
    lab.cli.kill(controller)
    lab.open("go")
    wait_until(lambda: not is_alive(worker.pid), "the worker to finish")
    assert lab.resume().json["value"] == "built\n"
    assert (lab.launched, lab.marks) == (["build", "review"], ["built"])


@pytest.mark.parametrize(("name", "company"), [("job", "alone"), ("renamed", "beside")])
def test_an_edited_jobs_launch_ends_before_its_replacement_and_a_removed_jobs_with_the_run(lab, name, company):
    lab.write(ONE_JOB)
    controller = lab.start()
    old = lab.wait_for("job")
    lab.cli.kill(controller)
    lab.edit('"job", "gate go; echo done"', f'"{name}", "kill -0 {old.pid} 2>/dev/null && echo beside || echo alone"')
    status = lab.resume().json
    assert (status["value"], status["usage"]["launches"]) == (f"{company}\n", 2)
    assert (lab.outcomes()["job"][0], is_alive(old.pid)) == ("cancelled", False)


@variants("inside", "check", "step")
def test_a_check_or_step_that_was_cut_off_runs_again(lab, inside):
    lab.write("""
        def slow(what):
            mark(what)
            gate(what)
        async def main(run):
            await run.do(sh("job", "true", check=lambda _: slow("check")))
            await run.step("step", slow, "step")
    """)
    lab.open("check" if inside == "step" else "step")
    controller = lab.start()
    lab.wait_for_mark(inside)
    lab.cli.kill(controller)
    lab.open(inside)
    lab.resume()
    assert sorted(lab.marks) == sorted(["check", "step", inside])
    assert lab.launched == ["job"]


def test_the_leftovers_of_a_shell_check_are_ended_before_it_runs_again(lab):
    lab.write("""
        CHECK = f'''cd {LAB}; if [ -e pid ]; then ! kill -0 $(cat pid);
                    else echo $$ > pid; touch gates/checking; exec sleep 600; fi'''
        async def main(run):
            await run.do(sh("job", "true", check=shell(CHECK), attempts=1))
    """)
    controller = lab.start()
    lab.wait_for_signal("checking")
    lab.cli.kill(controller)
    assert is_alive(int((lab.folder / "pid").read_text()))
    lab.resume()
    assert lab.outcomes() == {"job": ["accepted"]}


@pytest.mark.parametrize("controller_too", [False, True])
def test_a_killed_keeper_is_a_lost_launch_and_its_survivors_end_first(lab, controller_too):
    lab.write("""
        SCRIPT = '''if first_time a; then detach sleep 600 & echo $! > $LAB/pid; signal up; gate never; fi;
            ps -o stat= -p $(cat $LAB/pid) | grep -qv Z && echo beside || echo alone'''.replace("\\n", " ")
        async def main(run):
            return (await run.do(sh("job", SCRIPT))).text
    """)
    controller = lab.start()
    lab.wait_for_signal("up")
    if controller_too:
        lab.cli.kill(controller)
    lab.kill_keeper("job")
    done = lab.resume() if controller_too else lab.cli.finish(controller)
    assert done.json["value"] == "alone\n"
    assert lab.outcomes() == {"job": ["lost", "accepted"]}
    assert not is_alive(lab.starts()[0].pid)


def test_the_keeper_enforces_the_timeout_with_no_controller(lab):
    lab.write("""
        async def main(run):
            await run.do(sh("job", "gate never", timeout=3, retries=0))
    """)
    controller = lab.start()
    worker = lab.wait_for("job")
    lab.cli.kill(controller)
    wait_until(lambda: not is_alive(worker.pid), "the timeout")
    lab.resume(code=1)
    assert lab.outcomes() == {"job": ["timeout"]}


@variants("number", signal.SIGINT, signal.SIGTERM)
def test_a_signal_stops_the_workers_and_spends_no_retry(lab, number):
    lab.write(ONE_JOB.replace("prepare=", "retries=0, attempts=1, prepare="))
    controller = lab.start()
    worker = lab.wait_for("job")
    os.killpg(controller.pid, number)
    assert lab.cli.finish(controller, code=130).json["state"] == "cancelled"
    assert not is_alive(worker.pid)
    lab.open("go")
    lab.resume()
    assert lab.outcomes() == {"job": ["cancelled", "accepted"]}


@variants("closed", "terminal", "pipe")
def test_the_run_goes_on_when_its_pipe_or_terminal_closes(lab, closed):
    lab.write("""
        async def main(run):
            await run.do(sh("one", "gate go"))
            print("the workflow prints too")
            await run.do(sh("two", "true"))
    """)
    ours, theirs = os.pipe() if closed == "pipe" else pty.openpty()
    stdin = subprocess.DEVNULL if closed == "pipe" else theirs
    controller = lab.start(stdin=stdin, stdout=theirs, stderr=theirs)
    os.close(theirs)
    lab.wait_for("one")
    os.close(ours)
    if closed == "terminal":
        os.killpg(controller.pid, signal.SIGHUP)
    lab.open("go")
    lab.cli.finish(controller)
    assert lab.outcomes() == {"one": ["accepted"], "two": ["accepted"]}


def test_of_two_resumes_at_once_one_runs_and_one_is_refused(lab):
    lab.write(ONE_JOB)
    lab.run("--max-launches", "0", code=2)
    both = [lab.start_resume("--max-launches", "none") for _ in range(2)]
    [refused] = wait_until(lambda: [process for process in both if process.poll() is not None], "a refusal")
    assert "already running" in lab.cli.finish(refused, code=64).err
    lab.open("go")
    both.remove(refused)
    lab.cli.finish(both[0])
    assert lab.launched == ["job"]


def test_cancel_stops_the_workers_of_a_run_with_no_controller(lab):
    lab.write(ONE_JOB)
    controller = lab.start()
    worker = lab.wait_for("job")
    lab.cli.kill(controller)
    assert "inspan cancel r" in lab.cli("rm", "r", code=64).err
    assert lab.cli("cancel", "r", "--json").json["state"] == "cancelled"
    assert not is_alive(worker.pid)
    assert lab.outcomes() == {"job": ["cancelled"]}
