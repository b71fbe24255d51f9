"""A real repository, and short ways to run lanes in it."""

import json
import re
import subprocess
from pathlib import Path

from inspan.testing import Act

PASS = json.dumps({"verdict": "pass", "findings": []})
BUILD = Act("I added the feature.", edits={"feature.txt": "good\n"})
SCRIPT = {"build*": BUILD, "review*": PASS}
VERIFY = "grep -q good feature.txt"


def fail(*findings):
    return json.dumps({"verdict": "fail", "findings": findings})


def quoted_command(blocker):
    return re.findall(r"`(git [^`]+)`", blocker["message"])[-1]


class Project:
    def __init__(self, cli, worker):
        self.cli = cli
        self.worker = worker
        self.path = cli.cwd
        self.flags = []
        """For every lane."""
        config = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
        Path(cli.env["HOME"], ".gitconfig").write_text(config)
        self.git("init")
        self.first = self.commit({"README": "A shop.\n", ".gitignore": "*.cache\n"}, "Begin")

    def git(self, *args, cwd=None):
        done = subprocess.run(["git", *args], cwd=cwd or self.path, env=self.cli.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, message="By hand", cwd=None):
        for name, text in files.items():
            Path(cwd or self.path, name).parent.mkdir(parents=True, exist_ok=True)
            Path(cwd or self.path, name).write_text(text)
        self.git("add", "--", *files, cwd=cwd)
        self.git("commit", "-m", message, cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def commit_on(self, branch, files, message="By hand"):
        """Commit on a branch that is not checked out, or on a new one."""
        self.git("switch", *([] if self.git("branch", "--list", branch) else ["-c"]), branch)
        commit = self.commit(files, message)
        self.git("switch", "main")
        return commit

    def push(self, branch, files, message="By hand"):
        commit = self.commit_on(branch, files, message)
        self.git("push", "origin", f"refs/heads/{branch}")
        return commit

    def tip(self, branch="main"):
        return self.git("rev-parse", f"refs/heads/{branch}")

    def worktrees(self):
        """The checkouts that lanes have on disk, and any that git lists besides the user's."""
        on_disk = [*self.cli.home.glob("worktrees/*/tree/*"), *self.cli.home.glob("worktrees/*/scratch/*/*")]
        return [*on_disk, *self.git("worktree", "list").splitlines()[1:]]

    def files(self, commit="inspan/one"):
        return self.git("ls-tree", "-r", "--name-only", commit).split("\n")

    def follow(self, command, code=0):
        """Run a remedy as a person would, in a shell."""
        return self.cli(code=code, under=("sh", "-c", command))

    def play(self, script):
        self.worker.play(script | {name: act for name, act in SCRIPT.items() if name not in script})

    def command(self, verb, *args, id="one", verify=VERIFY):
        args = (*self.flags, *args)
        return ["lane", verb, "--id", id, "--verify", verify, "--worker", self.worker.name, "--json", *args]

    def start(self, *args, code=0, **names):
        return self._status(self.cli(*self.command("start", *args, **names), code=code))

    def adopt(self, *args, code=0, **names):
        return self._status(self.cli(*self.command("adopt", *args, **names), code=code))

    def resume(self, *args, id="one", code=0):
        return self.cli("resume", id, "--json", *args, code=code).json

    def allow(self, *args, id="one", code=0):
        return self._status(self.cli("lane", "allow", id, "--json", *args, code=code))

    def amend(self, *args, id="one", code=0):
        return self._status(self.cli("lane", "amend", id, "--json", *args, code=code))

    def script(self, name, text):
        """A shell script outside the repository, as a worker."""
        path = self.path.parent / name
        path.write_text(text)
        return f"cmd:sh {path}"

    def _status(self, done):
        """The run's status or, for a bad call, its message."""
        assert "Traceback" not in done.err, done.err
        return done.err if done.code == 64 else done.json
