"""Silence, in a worker whose output says nothing of its tools."""

BUILD = """
import pathlib, signal, sys, time

def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass

def note_its_share(*_):
    if time.process_time() - used > 0.2 + 0.3 * (time.monotonic() - began):
        pathlib.Path("had-a-core").touch()
    sys.exit(1)

compute(1)  # Until the keeper has taken its first look.
began, used = time.monotonic(), time.process_time()
signal.signal(signal.SIGTERM, note_its_share)
compute(2.5)
"""
FLOW = """
import sys
from inspan import Command, Job

async def main(run):
    build = ["sh", "-c", 'trap : TERM; "$0" build.py && echo Built.', sys.executable]
    programs = {"computes": build, "idles": ["sleep", "600"]}
    jobs = [Job(name, "", worker=Command(argv), stall=2.5, retries=0) for name, argv in programs.items()]
    await run.all(jobs, keep_going=True)
"""


def test_a_silent_build_is_work_and_a_silent_wait_is_a_stall(cli):
    (cli.cwd / "build.py").write_text(BUILD)
    (cli.cwd / "flow.py").write_text(FLOW)
    jobs = cli("run", "flow.py", "--worker", "cmd:true", "--json").json["jobs"]
    outcomes = {job["name"]: job["launches"][0]["outcome"] for job in jobs}
    assert outcomes["idles"] == "stalled"
    # A crowded machine may give the build too little of a core to count as work.
    assert outcomes["computes"] in ("accepted", "stalled") and not (cli.cwd / "had-a-core").exists()
