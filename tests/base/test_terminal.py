"""The live table and questions in place, on a real terminal."""

import fcntl
import os
import pty
import re
import select
import subprocess
import termios

import pytest
from support import PATIENCE, wait_until

from inspan.testing import Act


class Screen:
    def __init__(self, lab, *args):
        self.terminal, theirs = pty.openpty()
        self.seen = b""
        streams = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": theirs}
        # The terminal becomes the controlling one, as it is in a shell.
        options = {
            "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            "env": {"TERM": "xterm", "COLUMNS": "120"},
        }
        self.process = lab.start(*args, **streams, **options)
        os.close(theirs)

    def expect(self, pattern):
        while not re.search(
            pattern, text := re.sub(rb"\x1b\[[0-9;?]*[a-zA-Z]", b"", self.seen).decode(errors="replace")
        ):
            assert select.select([self.terminal], [], [], PATIENCE)[0], text
            self.seen += os.read(self.terminal, 65536)

    def type(self, text):
        os.write(self.terminal, text.encode())


def test_the_table_shows_each_job_as_it_works_and_its_text_is_inert(lab, scripted_worker):
    worker = scripted_worker({"*": Act("[bold]reading \x1b]0;owned\x07", cost=0.25, input_tokens=9, hold=True)})
    lab.write("async def main(run): await run.do(Job('draft', 'Work.'))")
    screen = Screen(lab, "--worker", worker.name)
    screen.expect(r"draft +running +1 +\d+s +\$0.25 +message: \[bold\]reading")
    worker.release()
    screen.expect(r"draft +accepted")
    lab.cli.finish(screen.process)
    assert b"\x1b]0;" not in screen.seen


@pytest.mark.parametrize("answered", ["in place", "elsewhere"])
def test_a_decision_is_asked_in_place(lab, answered):
    lab.write("async def main(run): return await run.decide('ship', 'Ship it?', show='the diff')")
    screen = Screen(lab)
    screen.expect(r"the diff\s+Ship it\? \[yes/no\]")
    if answered == "in place":
        screen.type("perhaps\n")
        screen.expect("say yes or no")
        screen.type("y\n")
    else:
        lab.cli("answer", "r", "ship", "yes")
    assert lab.cli.finish(screen.process).json["value"] is True


def test_an_open_question_keeps_no_told_job_waiting(lab):
    lab.write("""
        async def main(run):
            return (await run.gather(run.do(sh("a", "exit 1", retries=0)), run.decide("ship", "Ship it?")))[0].text
    """)
    screen = Screen(lab)
    screen.expect(r"Ship it\? \[yes/no\]")
    wait_until(lambda: lab.states() == {"a": "failed"})
    lab.cli("tell", "r", "$ printf mended")
    wait_until(lambda: lab.states() == {"a": "accepted"})
    screen.type("y\n")
    assert lab.cli.finish(screen.process).json["value"] == "mended"


def test_end_of_input_leaves_the_decision_open(lab):
    lab.write("async def main(run): return await run.decide('ship', 'Ship it?')")
    screen = Screen(lab)
    screen.expect(r"Ship it\? \[yes/no\]")
    screen.type("\x04")
    assert lab.cli.finish(screen.process, code=3).json["state"] == "waiting"
