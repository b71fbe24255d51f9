import os
import pty
import select

import pytest
from memory.helpers import propose, write
from support import PATIENCE


@pytest.fixture
def walk(cli):
    def run(*answers, env=None):
        ours, theirs = pty.openpty()
        process = cli.start("memory", "inbox", stdin=theirs, stdout=theirs, stderr=theirs, env=env)
        os.close(theirs)
        os.write(ours, "".join(f"{answer}\n" for answer in answers).encode())
        screen = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            while b"Backlog:" not in screen:
                assert select.select([terminal], [], [], PATIENCE)[0], screen
                screen += terminal.read(65536)
            assert process.wait(PATIENCE) == 0
        return screen.decode()

    return run


def test_each_action_on_a_terminal(store, walk):
    write(store.path, {"note.md": "# Note\n"})
    for key in "abcdefg":
        propose(store, key, f"Fact {key}.")
    answers = ["what?", "k", "s", "e", "k", "r", "../out", "r", "z", "keep", "m", "note", "k", "l", "q"]
    screen = walk(*answers, env={"EDITOR": "sed -i s/Fact/Edited/"})
    assert "must be a path inside the store" in screen and "+Fact e." in screen
    assert "Skipped: b\r\nWritten: a, c, z, note\r\nInbox: 2 candidates left (f, g)." in screen
    assert "Edited c." in (store.path / "c.md").read_text()
    # The walk stopped with a candidate on the screen and none beyond it.
    propose(store, "h")
    assert store.inbox.skip_all().skipped == ["f", "g"]


@pytest.mark.parametrize(("answer", "report"), [("keep all", "Written: b, c"), ("skip all", "Skipped: b, c")])
def test_all_shows_the_rest_first_and_spares_those_put_off(store, walk, answer, report):
    for key in "abc":
        propose(store, key, f"Fact {key}.")
    screen = walk("l", answer, "y")
    assert screen.index("Fact c.") < screen.index("all 2?") < screen.index(report)
    assert store.inbox.keys() == ["a"]


def test_an_edit_saved_in_another_encoding_changes_nothing(store, walk):
    propose(store, "a", "Café.")
    before = store.inbox.candidates()
    assert "not saved as UTF-8" in walk("e", "q", env={"EDITOR": """sh -c 'printf "\\351" > "$0"'"""})
    assert store.inbox.candidates() == before
