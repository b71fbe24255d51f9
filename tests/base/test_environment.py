"""When the machine fails: a clear error, and a resume that works once the cause is gone."""

import asyncio
import resource
import shutil
import time

import pytest
from lab import sh

from inspan import Job, open_run
from inspan.runs import Clock
from inspan.testing import Act

FAN_OUT = """
    async def main(run):
        results = await run.all(sh(f"job{n}", f"echo {n} | tee $INSPAN_OUT/a", retries=0) for n in range(12))
        return sum(int(result.text) for result in results)
"""


def limited(kind, most):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


def assert_clear(done, *words):
    assert "Traceback" not in done.err
    assert any(word in done.err for word in words), done.err


def test_output_that_cannot_be_saved_is_never_accepted_and_spends_nothing(lab):
    lab.write("async def main(run): return len((await run.do(sh('job', 'head -c 3000000 /dev/zero', retries=0))).text)")
    done = lab.cli.finish(lab.start(**limited(resource.RLIMIT_FSIZE, 1_000_000)), code=3)
    assert_clear(done, "cannot save the worker's output")
    assert (lab.outcomes(), done.json["usage"]["launches"]) == ({"job": ["blocked"]}, 0)
    assert lab.resume().json["value"] == 3_000_000


@pytest.mark.full
@pytest.mark.parametrize("kilobytes", [64, 160, 256, 400])
def test_a_full_disk(lab, kilobytes):
    lab.write(FAN_OUT)
    lab.cli.home.mkdir()
    script = f"""
        mount -t tmpfs -o size={kilobytes}k tmpfs "$INSPAN_HOME"
        "$@" > /dev/null; echo "first exit $?" >&2
        mount -o remount,size=20m "$INSPAN_HOME"
        exec "$@"
    """
    done = lab.cli.finish(
        lab.start(under=["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]), code=None
    )
    assert_clear(done, "No space left", "free space")
    assert "first exit 0" not in done.err
    assert (done.code, done.json["value"]) == (0, 66), done.err


@pytest.mark.full
@pytest.mark.parametrize("exists", [False, True])
def test_a_read_only_state_folder(lab, exists):
    lab.write(FAN_OUT)
    lab.cli.home.mkdir()
    if exists:
        lab.run("--max-launches", "3", code=2)
    script = 'mount --bind -o ro "$INSPAN_HOME" "$INSPAN_HOME" && exec "$@"'
    controller = lab.start(under=["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"])
    assert_clear(lab.cli.finish(controller, code=1), "Read-only file system", "permissions")
    assert lab.run("--max-launches", "none").json["value"] == 66
    assert len(lab.launched) == 12


@pytest.mark.parametrize("descriptors", [9, 12, 16])
def test_too_few_file_descriptors(lab, descriptors):
    lab.write(FAN_OUT)
    done = lab.cli.finish(lab.start("-j", "12", **limited(resource.RLIMIT_NOFILE, descriptors)), code=None)
    assert done.code in (1, 3)
    assert_clear(done, "open files")
    assert lab.run().json["value"] == 66


def test_a_deleted_work_directory(lab, tmp_path):
    lab.write("""
        async def main(run):
            await run.do(sh("a", 'rmdir "$PWD"'))
            await run.do(sh("b", "true", retries=0))
    """)
    workdir = tmp_path / "work dir"
    workdir.mkdir()
    blocker = lab.run("--workdir", workdir, code=3).json["blocker"]
    assert blocker["next"] == f"mkdir -p '{workdir}' && inspan resume r"
    workdir.mkdir()
    lab.resume()
    assert lab.launched == ["a", "b"]


def test_a_deleted_start_directory(lab, tmp_path):
    lab.write(FAN_OUT)
    lab.run("--max-launches", "3", code=2)
    shutil.move(lab.cli.cwd, tmp_path / "away")
    assert_clear(lab.cli("resume", "r", cwd=tmp_path, code=3), "is gone")
    shutil.move(tmp_path / "away", lab.cli.cwd)
    assert lab.resume("--max-launches", "none").json["value"] == 66


class JumpingClock(Clock):
    jump = 0.0

    def now(self):
        return time.time() + self.jump


@pytest.mark.parametrize("jump", [-86400, 86400])
async def test_a_clock_that_jumps_ends_no_launch(lab, jump):
    clock = JumpingClock()
    async with open_run(lab.run_folder, worker=lab.worker, clock=clock) as run:
        job = asyncio.create_task(run.do(sh("job", "gate go", timeout=600, retries=0)))
        await asyncio.to_thread(lab.wait_for, "job")
        clock.jump = jump
        lab.open("go")
        await job
    assert lab.outcomes() == {"job": ["accepted"]}


@pytest.mark.parametrize(("act", "jump"), [("limit", 86400), ("outage", -86400)])
async def test_a_clock_that_jumps_does_not_prolong_a_wait(tmp_path, scripted_worker, act, jump):
    clock = JumpingClock()
    worker = scripted_worker({"*": [Act(fail=act, resets_at=time.time() + 7200 if act == "limit" else None), "Done."]})

    def watch(progress):
        if progress.kind == "waiting":
            asyncio.get_running_loop().call_later(0.2, setattr, clock, "jump", jump)

    async with open_run(tmp_path / "run", worker=worker, clock=clock, watch=watch) as run:
        assert (await run.do(Job("job", "Work."))).text == "Done."
