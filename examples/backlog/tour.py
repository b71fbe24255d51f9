"""A night's backlog in a few seconds, with a commentary. `scripts/example` runs this.

Further arguments go to `inspan backlog`: with `--worker claude`, an agent does the tasks in place of the stand-in.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

from rich.console import Console

from inspan import runs

HERE = Path(__file__).resolve().parent
NEEDS_YOU = 3


def tour(folder: Path, flags: list[str]) -> None:
    if not any(flag.startswith("--worker") for flag in flags):
        flags = [*flags, "--worker", "cmd:python -m stand_in"]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        os.environ["XDG_CONFIG_HOME"] = str(folder)  # Your own settings might name a real reviewer.
        say("This needs no login: a small script stands in for the agents. All else is real.")

    say(
        "1. At night. Three tasks wait in tasks/. `discount` and `tax` both add to the end of shop.py. `checkout` "
        "comes after them, and asks for your approval."
    )
    verify = "python -m unittest -q"
    night = start("inspan", "backlog", "tasks", "--verify", verify, "--until", "merge", "--id", "night", *flags)
    try:
        wait_for(lambda: len(launches()) >= 2 and all(map(has_begun, launches())), night)
        if night.poll() is not None:
            stop(night)
        night.kill()
        night.wait()
        say("2. A crash. inspan has just been killed with `kill -9`, while two builders were at work.")
        say(
            "3. The builders live on. A resume adopts them, and starts neither again. The task that merges second "
            "then meets a conflict, which goes back to its builder as build-2."
        )
        resumed = start("inspan", "resume", "night")
        wait_for(lambda: sum(launch["adopted"] for launch in launches()) >= 2, resumed)
    finally:
        (folder / "go").touch()
    finish(resumed, NEEDS_YOU)

    say("4. In the morning. `status` begins with what needs you, and gives the command for it.")
    finish(start("inspan", "status"))
    say("5. You approve, and the last task merges.")
    finish(start("inspan", "answer", "night", "checkout/approve", "yes"))
    finish(start("git", "--no-pager", "log", "--oneline", "--no-merges"))

    adopted = sum(launch["adopted"] for launch in launches())
    say(
        f"That took {len(launches())} launches, of which {adopted} outlived the kill. Each change passed the tests and "
        "a review before it reached main. To look around:"
    )
    print(f"  . {shlex.quote(str(Path(sys.prefix, 'bin/activate')))}")
    print(f"  cd {shlex.quote(str(Path.cwd()))} && export INSPAN_HOME={shlex.quote(os.environ['INSPAN_HOME'])}")
    print("  inspan lane show night/checkout")


def make_shop(folder: Path) -> None:
    """A repository and a state folder of the tour's own, which none of your git settings reach."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    os.environ.update(INSPAN_HOME=str(folder / "state"), GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    shutil.copy(HERE / "stand_in.py", folder)
    shutil.copytree(HERE / "shop", folder / "shop")
    shutil.copytree(HERE / "tasks", folder / "shop/tasks")
    os.chdir(folder / "shop")
    Path(".gitignore").write_text("__pycache__/\n")
    identity = ["config user.name Example", "config user.email example@example.com"]
    for words in ["init -q -b main", *identity, "add .", "commit -q -m 'Open the shop'"]:
        subprocess.run(["git", *shlex.split(words)], check=True)


def say(text: str) -> None:
    Console(soft_wrap=True, markup=False, highlight=False).print(f"\n{textwrap.fill(text, 100)}", style="bold cyan")


def start(*command: str) -> subprocess.Popen[bytes]:
    print(f"\n$ {shlex.join(command)}", flush=True)
    # Through a pipe, progress is a line for each event. A live table that is killed leaves the cursor hidden.
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    os.set_blocking(process.stdout.fileno(), False)
    return process


def relay(process: subprocess.Popen[bytes]) -> None:
    sys.stdout.buffer.write(process.stdout.read() or b"")
    sys.stdout.flush()


def wait_for(condition: Callable[[], bool], process: subprocess.Popen[bytes]) -> None:
    """Shows what the process prints, until the condition holds or the process has ended."""
    while process.poll() is None and not condition():
        relay(process)
        time.sleep(0.1)
    relay(process)


def finish(process: subprocess.Popen[bytes], expected: int = 0) -> None:
    wait_for(lambda: False, process)
    if process.returncode != expected:
        stop(process)


def stop(process: subprocess.Popen[bytes]) -> None:
    sys.exit(f"\nThe tour ends here: that command exited with {process.returncode}. Its files are in {Path.cwd()}")


def launches() -> list[dict]:
    return [launch for run in runs.list_runs() for launch in run.launches()]


def has_begun(launch: dict) -> bool:
    return Path(launch["dir"], "stdout").exists()


if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp(prefix="inspan-example-"))
    make_shop(scratch)
    try:
        tour(scratch, sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
