"""Silence, in a worker whose output says nothing of its tools."""

FLOW = """
import sys
from inspan import Command, Job

COMPUTE = "import time\\nend = time.time() + 3.5\\nwhile time.time() < end: pass"

async def main(run):
    build = ["sh", "-c", '"$0" -c "$1" && echo Built.', sys.executable, COMPUTE]
    programs = {"computes": build, "idles": ["sleep", "600"]}
    jobs = [Job(name, "", worker=Command(argv), stall=2.5, retries=0) for name, argv in programs.items()]
    built, idle = await run.all(jobs, keep_going=True)
    return [built.text.strip(), idle.outcome]
"""


def test_a_silent_build_is_work_and_a_silent_wait_is_a_stall(cli):
    (cli.cwd / "flow.py").write_text(FLOW)
    assert cli("run", "flow.py", "--worker", "cmd:true", "--json").json["value"] == ["Built.", "stalled"]
