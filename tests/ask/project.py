"""A small project with a real bug and a real failing test."""

import json
import re
import time

from workspace.folders import git, write

BUG = "return True if not password else USERS.get(name) == password"
BUGGY = f'USERS = {{"root": "secret"}}\r\n\r\n\r\ndef login(name, password):\r\n    {BUG}\r\n'
FIXED = BUGGY.replace("True if not password else ", "")
BROKEN = BUGGY.replace(BUG, "return False")
TEST = (
    'from auth import login\n\nassert login("root", "secret"), "locked out"\nassert not login("root", ""), "let in"\n'
)
VERIFY = "python -B test_auth.py"
FINDING = {"title": "An empty password logs in", "severity": "critical", "file": "auth.py", "line": 5, "evidence": BUG}


def make_project(folder):
    """A repository with the user's uncommitted work in it."""
    write(folder, {"auth.py": BUGGY, "test_auth.py": TEST, "notes.txt": "committed\n", ".gitignore": ".env\n"})
    git(folder, "init", "--template=")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "first")
    write(folder, {"notes.txt": "edited, not committed\n", "draft.txt": "untracked\n", ".env": "KEY=1\n"})
    return folder


def findings(*changes):
    return json.dumps({"findings": [FINDING | change for change in changes]})


def read(path):
    return path.read_bytes().decode()


def session_of(done):
    return re.search(r"^inspan: session (\S+)$", done.err, re.MULTILINE)[1]


def shell_worker(folder, script):
    """A worker that cannot be held to read-only work."""
    (folder / "worker.sh").write_text(script)
    return f"cmd:sh {folder / 'worker.sh'}"


def user_writes(folder, files):
    time.sleep(0.05)  # File times are coarser than the clock that says when a launch ended.
    write(folder, files)
