"""Short ways to run a backlog in a real repository."""

from lane.project import PASS

from inspan.testing import Act

VERIFY = "! grep -rqs bad --include=*.txt ."


def writes(name, text="good\n", **more):
    return Act(edits={f"{name}.txt": text}, **more)


class Night:
    def __init__(self, project):
        self.project, self.cli, self.worker = project, project.cli, project.worker
        self.folder = project.path.parent / "tasks"
        self.folder.mkdir()
        self.script = {}

    def add(self, name, *front_matter, text=None, build=None):
        """A task whose builder writes NAME.txt."""
        head = "".join(f"{line}\n" for line in ("---", *front_matter, "---")) if front_matter else ""
        (self.folder / f"{name}.md").write_text(f"{head}{text or f'Write {name}'}\n")
        self.play({f"{name}/build-*": build or writes(name)})

    def play(self, script):
        self.script |= script
        self.worker.play(self.script | {"*/review-*": PASS})

    def command(self, *args, sources=None, verify=VERIFY):
        flags = ["--id", "night", "--worker", self.worker.name, *(["--verify", verify] if verify else [])]
        return ["backlog", *(sources or [self.folder]), *flags, *self.project.flags, *args]

    def __call__(self, *args, code=0, **names):
        """The tasks by name or, for a bad call, its message."""
        self.done = self.cli(*self.command("--json", *args, **names), code=code)
        assert "Traceback" not in self.done.err, self.done.err
        return self.done.err if code == 64 else by_name(self.done.json)

    @property
    def built(self):
        return [job for job in self.worker.launched if "/build-" in job]


def by_name(status):
    return {task["name"]: task for task in status.get("value", status)["tasks"]}


def states(tasks):
    return {name: task["state"] for name, task in tasks.items()}
