"""`inspan tell RUN/TASK`, while the rest of the night goes on and after it."""

import pytest
from backlog.night import by_name, states, writes
from support import wait_until

from inspan import runs
from inspan.testing import Act

pytestmark = pytest.mark.full


def test_a_task_that_has_ended_goes_again_at_once_and_so_do_those_after_it(night, project):
    night.add("bad", build=[Act(problem="Which file?"), writes("bad", "mended\n")])
    night.add("behind-bad", "after: bad")
    night.add("done")
    night.add("on-done", "after: done")
    night.add("slow", build=writes("slow", hold=True))
    night.add("unbegun", "after: slow")
    night.script = {"done/build-2": writes("done", "better\n")} | night.script
    night.play({})
    controller = night.cli.start(*night.command("--json", "-j", "3"))
    night.worker.wait_for("slow/*")
    run = runs.find(night.cli.home / "runs/night")

    def until(**wanted):
        wait_until(lambda: wanted.items() <= states(by_name(run.value())).items())

    until(**{"behind-bad": "skipped", "on-done": "committed"})
    assert "unbegun (waiting)" in night.cli("tell", "night", "Which?", code=64).err
    assert "will ask for none" in night.cli("tell", "night/bad", "A slip.", "--job", "builder", code=64).err
    night.cli("tell", "night/bad", "A word for bad.", "--job", "build-1")
    night.cli("tell", "night/done", "A word for done.")
    night.cli("tell", "night", "A word for unbegun.", "--job", "unbegun")
    night.worker.wait_for("behind-bad/build-1")
    night.worker.wait_for("on-done/build-2")
    night.worker.release()
    tasks = by_name(night.cli.finish(controller).json)

    assert {*states(tasks).values()} == {"committed"} and len(night.built) == 9
    assert project.git("show", f"{tasks['on-done']['lane']['branch']}:done.txt").strip() == "better"
    for job in ("bad/build-1", "done/build-2", "done/review-2/1", "unbegun/build-1", "unbegun/review-1/1"):
        prompt = [it.prompt for it in night.worker.launches if it.job == job][-1]
        assert prompt.count("A word for") == prompt.count(f"A word for {job.partition('/')[0]}.") == 1

    assert night.cli("logs", "night/done").out.count("told: A word for") == 1
    assert "name no job" in night.cli("tell", "night/done", "Again.", "--job", "build-1", code=64).err
    night.cli("tell", "night/unbegun", "In the morning.")
    assert night.built[9:] == ["unbegun/build-2"]
