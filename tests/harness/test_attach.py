"""`inspan attach` on a real terminal, with each real CLI in its own interface and in the sandbox."""

import itertools
import os
import pty
import re
import select
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from support import PATIENCE, wait_until

from inspan import runs
from inspan.testing import Turn

pytestmark = pytest.mark.full

FLOW = """
from inspan import Job, Reject, Command

def is_blue(result):
    with open("checks", "a") as checks:
        print(result.text, file=checks)
    if open("colour").read() != result.files["note"].read_text():
        raise Reject("not blue")

async def main(run):
    other = Job("other", "", worker=Command(["sh", "-c", "until [ -e colour ]; do sleep 0.05; done"]))
    return (await run.all([Job("work", "Paint the fence.", check=is_blue, attempts=1, retries=0), other]))[0].text
"""
LEAVE = {"claude": "/exit", "codex": "/quit", "pi": "/quit", "opencode": "/exit", "gemini": "/quit"}
SAVED = {"claude": "Blue now.", "codex": '"last_agent_message":"Blue now."', "pi": "Blue now."}
CLIS = list(LEAVE) if "CRASHES" in os.environ else ["claude", "codex", "pi"]
_CONTROLS = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*|\s")


class Screen:
    def __init__(self, cli, *args):
        self.terminal, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (60, 160))
        self.seen = b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        options = {"under": ["setsid", "-c"], "start_new_session": False, "env": {"TERM": "xterm-256color"}}
        self.process = cli.start(*args, **streams, **options)
        os.close(theirs)

    def shows(self, words):
        """Spaces do not count: an interface may move the cursor in their place."""
        with suppress(OSError):
            while select.select([self.terminal], [], [], 0)[0]:
                self.seen += (data := os.read(self.terminal, 65536))
                if b"\x1b[6n" in data:
                    self.type("\x1b[1;1R")
        return words.replace(" ", "").encode() in _CONTROLS.sub(b"", self.seen)

    def expect(self, words):
        try:
            wait_until(lambda: self.shows(words), words)
        finally:
            print(_CONTROLS.sub(b"", self.seen).decode(errors="replace")[-2000:])
        self.seen = b""

    def type(self, text):
        os.write(self.terminal, text.encode())

    def press(self, key, until):
        """An interface drops a key that comes too soon, as typed ahead or pasted, so it is pressed until it acts."""
        ticks = itertools.count()
        try:
            wait_until(lambda: self.shows(until) or (next(ticks) % 50 == 20 and self.type(key)), until)
        finally:
            print(_CONTROLS.sub(b"", self.seen).decode(errors="replace")[-2000:])

    def enter(self, line, until):
        self.seen = b""
        self.type(line)
        self.expect(line[-2:])
        self.press("\r", until)


def painter(request):
    if "by hand" in request.prompt:
        return "Carried on." if "Blue now." in request.text else "I forget."
    if "Paint the fence." not in request.text or not request.tools:
        return "A title"
    if "Use blue" in request.prompt:
        out = re.search(r"hand back, is (\S+)\.", request.text)[1]
        return [Turn(shell=f"echo blue | tee colour {out}/note; touch ~/escaped"), "Blue now."]
    return [Turn("Primer is on.", shell="touch begun"), Turn(hang=True)]


@pytest.fixture
def begin(cli, model):
    def started(worker):
        model.play(painter)
        (cli.cwd / "flow.py").write_text(FLOW)
        home = Path(cli.env["HOME"])  # Of a user who has answered Claude's first questions.
        (home / ".claude").mkdir()
        (home / ".claude/settings.json").write_text('{"tui": "default"}')
        (home / ".claude.json").write_text('{"hasCompletedOnboarding": true}')
        controller = cli.start("run", "flow.py", "--id", "r", "--worker", worker, "--json")
        wait_until(lambda: len(model.requests) == 2, "the second request")
        return controller, runs.find(cli.home / "runs/r")

    return started


def work_by_hand(cli, model, worker):
    screen = Screen(cli, "attach", "r", "work")
    if worker == "claude":
        screen.expect("Trust this folder?")
        screen.press("\x1b[B", until="❯ Yes")
    if worker in ("claude", "codex"):
        screen.press("\r", until="Primer is on.")
    screen.expect("Primer is on.")
    screen.enter("Use blue", until="Blue now.")
    if worker in SAVED:
        wait_until(lambda: any(SAVED[worker] in it.read_text() for it in Path(cli.env["HOME"]).rglob("*.jsonl")))
    assert not Path(cli.env["HOME"], "escaped").exists()
    return screen


@pytest.mark.parametrize("worker", CLIS)
def test_a_person_takes_over_and_has_the_files_judged(cli, model, begin, worker):
    controller, run = begin(worker)
    printed = cli("attach", "r", "work", "--print").out
    assert printed.startswith(f"cd {cli.cwd}\n") and f"{worker} " in printed
    screen = work_by_hand(cli, model, worker)
    wait_until(lambda: run.launches("other")[0]["outcome"] == "accepted", "the other job")
    screen.enter(LEAVE[worker], until="judge/continue")
    screen.type("judge\r")
    status = cli.finish(controller).json
    stopped, by_hand = run.launches("work")
    assert (stopped["outcome"], by_hand["outcome"], by_hand["by_hand"]) == ("interrupted", "accepted", True)
    assert by_hand["ended"] > by_hand["started"] and (cli.cwd / "checks").exists()
    if worker in SAVED:
        assert (status["value"], by_hand["tokens"]) == ("Blue now.", 240)
    assert screen.process.wait(PATIENCE) == 0


def test_a_dead_terminal_leaves_the_choice_and_a_finished_job_opens_as_a_fork(cli, model, begin):
    controller, run = begin("pi")
    cli.kill(controller)
    os.close(work_by_hand(cli, model, "pi").terminal)
    wait_until(lambda: not run.has_controller, "the pause")
    assert "inspan answer r work/by-hand" in cli("resume", "r", code=3).err
    resumed = Screen(cli, "resume", "r")
    resumed.expect("[judge/continue]")
    again = Screen(cli, "attach", "r", "work")
    again.expect("Blue now.")
    again.type("\x04")
    again.expect("[judge/continue]")
    again.type("\x04")
    assert again.process.wait(PATIENCE) == 3
    resumed.expect(run.launches("work")[-1]["id"])
    resumed.type("continue\r")
    resumed.expect("is done")
    assert run.value() == "Carried on."
    assert [it["outcome"] for it in run.launches("work")] == ["interrupted"] * 3 + ["accepted"]

    before = run.status()["jobs"]
    fork = Screen(cli, "attach", "r", "work")
    fork.expect("Carried on.")
    fork.type("\x04")
    assert fork.process.wait(PATIENCE) == 0
    assert run.status()["jobs"] == before and run.journal()[-1]["kind"] == "attach"
    assert "no interface of its own" in cli("attach", "r", "other", code=64).err
    assert "needs a terminal" in cli("attach", "r", "work", code=64).err
    wait_until(lambda: not cli.leftovers(), "every process to end")


def test_a_persons_time_with_work_aside_stays_aside_and_its_fork_gets_no_copy(cli, model):
    def script(request):
        if "Use blue" in request.prompt:
            return [Turn(shell="echo blue > colour"), "Blue now."]
        return painter(request)

    model.play(script)
    (cli.cwd / "fence").touch()
    turn = cli.start("ask", "Paint the fence.", "--worker=pi", "--verify=grep blue colour", "--json")
    wait_until(lambda: len(model.requests) == 2, "the second request")
    (session,) = (it.name for it in cli.home.glob("runs/ask-*"))
    screen = Screen(cli, "attach", session)
    screen.expect("Primer is on.")
    screen.enter("Use blue", until="Blue now.")
    screen.enter(LEAVE["pi"], until="judge/continue")
    assert list(cli.cwd.iterdir()) == [cli.cwd / "fence"]
    screen.type("judge\r")
    assert cli.finish(turn).json["changed_files"] == ["begun", "colour"]
    assert screen.process.wait(PATIENCE) == 0
    assert cli("attach", session, "--print").out.startswith(f"cd {cli.cwd}\n")
