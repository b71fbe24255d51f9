"""The one worker process that every engine runs, and how each engine's script is told what to do.

Usage of an engine's script: SCRIPT FOLDER JOBS WIDTH [PROGRAM ARGS...]
It runs JOBS jobs, WIDTH at once, durably in FOLDER, going on from whatever is there, and prints the seconds taken.
"""

import asyncio
import os
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

FOLDER, JOBS, WIDTH = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
ARGV = sys.argv[4:] or ["/bin/echo", "done"]
STOP_AT_END = "STOP_AT_END" in os.environ


async def work(number):
    environment = {**os.environ, "INSPAN_JOB": f"job{number}"}
    process = await asyncio.create_subprocess_exec(*ARGV, stdin=DEVNULL, stdout=PIPE, env=environment)
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode()


def stop_at_end(began):
    """Dies like `kill -9` with every job finished and the workflow not, so that the next start must replay them."""
    if STOP_AT_END:
        print(time.perf_counter() - began, flush=True)
        os._exit(0)
