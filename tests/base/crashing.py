"""`inspan`, killed by a real SIGKILL at the nth point where it commits, or starts, adopts, stops or collects a launch.

Usage: crashing.py N ARGS...    With N of 0 it is never killed, and it prints how many points it passed.
"""

import atexit
import functools
import inspect
import os
import signal
import sys

from inspan.cli import main
from inspan.core.jobs.verdict import Judge
from inspan.core.store.database import Database
from inspan.launch import local

fatal, passed = int(sys.argv.pop(1)), 0


def point():
    global passed
    passed += 1
    if passed == fatal:
        os.kill(os.getpid(), signal.SIGKILL)


def around(owner, name, when=lambda *_: True):
    original = getattr(owner, name)

    def call(*args, **options):
        if not when(*args):
            return original(*args, **options)
        point()
        value = original(*args, **options)
        point()
        return value

    async def call_async(*args, **options):
        point()
        value = await original(*args, **options)
        point()
        return value

    setattr(owner, name, functools.wraps(original)(call_async if inspect.iscoroutinefunction(original) else call))


async def ask_then_point(keeper, request):
    """Between handing a launch to its keeper and hearing of it: the race that the launch's lock decides."""
    keeper.requests.write(request + b"\n")
    point()
    return await keeper.replies.readline()


around(Database, "commit", when=lambda database: database._pending)
around(local.LocalLauncher, "start")
around(local.LocalLauncher, "adopt")
around(local.LocalLauncher, "stop")
around(Judge, "conclude")
local._Keeper.ask = ask_then_point
atexit.register(lambda: print(f"points: {passed}", file=sys.stderr))
main()
