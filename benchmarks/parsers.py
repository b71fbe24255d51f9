"""Time and memory of reading a long stream from each agent CLI, beside json.loads of every line; and of `inspan logs`
on that stream, beside `logs --raw`.

python benchmarks/parsers.py [MEGABYTES]
python benchmarks/parsers.py --logs MEGABYTES HARNESS...

The stream is one captured tool call and its result, repeated with new ids, and then the capture's ending. Each
reading runs in a process of its own, so that its peak memory is its own.
"""

import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inspan import parse_worker
from inspan.core.model.folder import LaunchFolder
from inspan.core.seams.stream import Follower

CAPTURES = Path(__file__).parents[1] / "tests/harness/captures"
# The lines of each capture that make up one step of the agent.
STEPS = {"claude": (1, 3), "codex": (3, 5), "pi": (7, -9), "opencode": (0, 3), "gemini": (2, 4)}


def write_stream(path, harness, size):
    lines = (CAPTURES / harness / "tool_use.stdout").read_bytes().splitlines(keepends=True)
    start, end = STEPS[harness]
    pieces = re.split(rb"(?<=msg_)|(?<=item_)|(?<=call_)|(?<=toolu_)|(?<=__run_)", b"".join(lines[start:end]))
    with path.open("wb") as file:
        file.writelines(lines[:start])
        while file.tell() < size:
            file.write((b"%d" % file.tell()).join(pieces))
        file.writelines(lines[end:])


def read(harness, folder):
    began = time.process_time()
    reader = parse_worker(harness).reader(None)
    for _ in Follower(LaunchFolder(folder), reader).read(ended=True):
        pass
    assert (reader.report(0).status, reader.report(0).text) == ("ok", "I wrote out.txt.")
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    began = time.process_time()
    with (folder / "stdout").open("rb") as file:
        for line in file:
            json.loads(line)
    print(json.dumps([seconds, time.process_time() - began, peak]))


def store_run(folder, harness, size):
    """A finished run whose one launch printed that stream, from a script under the CLI's name."""
    if harness == "cmd":
        with (folder / "stream").open("wb") as file:
            while file.tell() < size:
                file.write(b"tests/test_shop.py::test_a_cart_of_%d_items_has_the_right_total PASSED\n" % file.tell())
    else:
        write_stream(folder / "stream", harness, size)
    (program := folder / harness).write_text(f"#!/bin/sh\nexec cat {folder / 'stream'}\n")
    program.chmod(0o755)
    (folder / "flow.py").write_text("from inspan import Job\nasync def main(run): await run.do(Job('build', 'Work.'))")
    env = {"PATH": f"{folder}:{os.defpath}", "HOME": folder, "INSPAN_HOME": folder / "state"}
    env |= {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    worker = f"cmd:{program}" if harness == "cmd" else harness
    command = ["run", "flow.py", "--id", "r", "--worker", worker, "--no-sandbox"]
    subprocess.run([sys.executable, "-m", "inspan", *command], cwd=folder, env=env, capture_output=True, check=True)
    return folder / "state/runs/r"


def logs(folder, *flags):
    """CPU seconds and peak MB of the whole command, with its output in a file."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([sys.executable, "-m", "inspan", "logs", folder, *flags], stdout=output)
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def compare_logs(megabytes, harnesses=(*STEPS, "cmd")):
    def row(name, run, raw):
        seconds, peak = logs(run)
        print(f"{name:24} {raw:7.2f} {seconds:6.2f} {seconds / raw:8.1f} {peak:8.0f}", flush=True)

    print(f"\n{'logs':24} --raw s  CPU s  x --raw  peak MB")
    for harness in harnesses:
        with tempfile.TemporaryDirectory() as folder:
            run = store_run(Path(folder), harness, megabytes * 10**6)
            row(harness, run, raw := statistics.median(logs(run, "--raw")[0] for _ in range(3)))
            if harness == "claude":
                next(run.glob("launches/*/events-*")).unlink()
                row("claude, no events file", run, raw)


def measure(harness, megabytes):
    with tempfile.TemporaryDirectory() as folder:
        write_stream(Path(folder, "stdout"), harness, megabytes * 10**6)
        return json.loads(subprocess.check_output([sys.executable, __file__, "--read", harness, folder]))


def main(megabytes):
    print(f"harness   CPU s   MB/s  x json.loads  peak MB at 2 MB  at {megabytes} MB")
    for harness in STEPS:
        small = measure(harness, 2)[2]
        seconds, floor, peak = measure(harness, megabytes)
        print(
            f"{harness:8} {seconds:6.1f} {megabytes / seconds:6.0f} {seconds / floor:13.1f} {small:16.0f} {peak:10.0f}"
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--read", harness, folder]:
            read(harness, Path(folder))
        case ["--logs", megabytes, *harnesses]:
            compare_logs(int(megabytes), harnesses)
        case arguments:
            main(int(arguments[0]) if arguments else 200)
            compare_logs(int(arguments[0]) if arguments else 200)
