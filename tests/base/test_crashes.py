"""Kill the controller anywhere: the value and the spending are an undisturbed run's, and nothing starts twice.

This runs a slice. `scripts/test --crashes` runs every point and 1,000 random moments.
"""

import os
import random
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest
from lab import Lab
from support import PATIENCE, Cli, wait_until

from inspan import runs
from inspan.runs.spending.totals import spending

EVERYTHING = "CRASHES" in os.environ
MOST_POINTS = 150
POINTS = range(1, MOST_POINTS + 1) if EVERYTHING else range(3, MOST_POINTS, 19)
MOST_POINTS_OF_A_MESSAGE = 32
RECORDED_AND_NOT_STARTED = 6
SEEDS = range(1000 if EVERYTHING else 4)

FLOW = """
    def second_try(result):
        if result.files["n"].read_text() == "1\\n":
            raise Reject("again")
    def distinct(results):
        if results["a"].text == results["b"].text:
            raise Reject({"b": "the same as a"})
    def join(texts: list[str]) -> str:
        return "".join(texts)
    async def main(run):
        worker = Command(run.worker.argv, cost=0.25)
        def job(name, script, **fields):
            return sh(name, f"sleep 0.02; {script}", worker=worker, retries=0, **fields)
        fan = await run.all(
            job(f"fan{n}", f"echo $INSPAN_ATTEMPT > $INSPAN_OUT/n; echo {n}", check=second_try if n else None)
            for n in range(3)
        )
        pair = await run.all([job(name, "echo $INSPAN_ATTEMPT") for name in "ab"], check=distinct)
        joined = await run.step("join", join, [result.text for result in (*fan, *pair)])
        if await run.decide("ship", "Ship?", show=joined):
            inputs = {"all": joined, "n": fan[2].files["n"]}
            return (await run.do(job("last", "cat $INSPAN_IN/all $INSPAN_IN/n", inputs=inputs))).text
"""
VALUE = "0\n1\n2\n1\n2\n2\n"
STARTS = {"fan0": 1, "fan1": 2, "fan2": 2, "a": 1, "b": 2, "last": 1}


def next_command(lab):
    """What a person would type now."""
    if lab.run_folder.exists() and runs.find(lab.run_folder).summary()["decisions"]:
        return ["answer", "r", "ship", "yes"]
    return ["run", "flow.py", "--id", "r", "-j", "2", *lab.flags]


def on_record(lab):
    with mock.patch.dict(os.environ, INSPAN_HOME=str(lab.cli.home)):
        total = spending(None, "day", pytest.fail)["total"]
    return total["launches"], total["cost"], total["running"]


def finish_and_verify(lab):
    if lab.cli(*next_command(lab), code=None).code == 3:
        lab.cli(*next_command(lab))
    status = runs.find(lab.run_folder).status()
    assert (status["state"], status["value"]) == ("done", VALUE)
    assert (status["usage"]["launches"], status["usage"]["cost"]) == (9, 2.25)
    assert on_record(lab) == (9, 2.25, 0)
    assert Counter(lab.launched) == STARTS
    assert lab.most_at_once() <= 2
    wait_until(lambda: not lab.cli.leftovers(), "every process to end")


def crashing(lab, point, words):
    return lab.cli.script(Path(__file__).with_name("crashing.py"), point, *words, code=None)


def crash_at(lab, point):
    """Go on until that point is passed, over as many commands as it takes. Returns whether it came."""
    while True:
        done = crashing(lab, point, next_command(lab))
        assert done.code in (0, 3, -9), done.err
        if done.code != 3:
            return done.code == -9
        point -= int(done.err.rpartition("points: ")[2])


@pytest.fixture(scope="module")
def undisturbed_seconds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    lab = Lab(Cli(folder), folder)
    lab.write(FLOW)
    began = time.monotonic()
    assert not kill_after(lab, 10 * PATIENCE)
    seconds = time.monotonic() - began
    finish_and_verify(lab)
    return seconds


def test_the_matrix_covers_every_point(lab):
    lab.write(FLOW)
    assert not crash_at(lab, MOST_POINTS)


@pytest.mark.parametrize("point", POINTS)
def test_a_kill_at_each_point_and_again_while_recovering(lab, point):
    lab.write(FLOW)
    if crash_at(lab, point):
        crash_at(lab, 1 + point % 12)
    finish_and_verify(lab)


@pytest.mark.parametrize("point", range(1, 21) if EVERYTHING else range(6, 9))
def test_a_kill_while_a_launch_that_never_started_is_taken_back(lab, point):
    lab.write(FLOW)
    assert crash_at(lab, RECORDED_AND_NOT_STARTED)
    assert (len(runs.find(lab.run_folder).launches()), lab.launched) == (1, [])
    assert crash_at(lab, point)
    finish_and_verify(lab)


@pytest.mark.parametrize("point", range(1, MOST_POINTS_OF_A_MESSAGE + 1) if EVERYTHING else (2, 9, 15))
def test_a_kill_at_each_point_of_a_message(lab, point):
    lab.write("""
        async def main(run):
            script = "echo kept > $INSPAN_OUT/file; signal begun; gate never"
            return (await run.do(sh("a", script, attempts=1, retries=0))).text
    """)
    controller = lab.start()
    lab.wait_for_signal("begun")
    lab.cli.kill(controller)
    tell = ["tell", "r", "$ cat $INSPAN_OUT/file"]
    assert crashing(lab, point, tell).code in (0, -9 if point < MOST_POINTS_OF_A_MESSAGE else 0)
    assert lab.cli(*(["resume", "r"] if runs.find(lab.run_folder).messages() else tell)).out == "kept\n"
    assert (lab.launched, lab.outcomes()) == (["a", "a"], {"a": ["interrupted", "accepted"]})
    wait_until(lambda: not lab.cli.leftovers(), "every process to end")


def kill_after(lab, seconds):
    """Returns whether the run lasted that long."""
    deadline = time.monotonic() + seconds
    while True:
        controller = lab.cli.start(*next_command(lab))
        with suppress(subprocess.TimeoutExpired):
            controller.wait(deadline - time.monotonic())
        controller.kill()
        code = lab.cli.finish(controller, code=None).code
        assert code in (0, 3, -9)
        if code != 3:
            return code == -9


@pytest.mark.parametrize("seed", SEEDS)
def test_a_kill_at_a_random_moment(lab, seed, undisturbed_seconds):
    lab.write(FLOW)
    seconds = random.Random(seed).uniform(0.05, 0.95) * undisturbed_seconds
    while not kill_after(lab, seconds):
        shutil.rmtree(lab.cli.home)
        (lab.folder / "witness").write_text("")
        seconds *= 0.7
    finish_and_verify(lab)
