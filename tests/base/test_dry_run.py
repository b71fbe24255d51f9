"""`resume --dry-run` says what would run again and why, and does none of it."""

import sqlite3
from contextlib import closing

from support import is_alive

FLOW = """
    def effect(text: str):
        mark(text)
    async def main(run):
        await run.gather(
            run.do(sh("same", "true", check=lambda _: mark("check"))),
            run.do(sh("reworded", "echo one", prepare=lambda: mark("prepare"))),
            run.do(sh("fed", "true", inputs={"a": "one"})),
            run.step("step", effect, "one"),
            run.exec(f"echo one >> {LAB}/marks", name="command"),
            # More.
        )
        return "value"
"""


def everything(lab):
    """All that a real pass would change."""
    with closing(sqlite3.connect(lab.run_folder / "ledger.sqlite")) as ledger:
        rows = list(ledger.iterdump())
    files = {path for path in lab.run_folder.rglob("*") if not path.name.startswith("ledger.sqlite")}
    return rows, files, lab.launched, lab.marks


def would_run(lab, *flags):
    before = everything(lab)
    reply = lab.resume("--dry-run", *flags).json
    assert everything(lab) == before
    assert reply.keys() == {"id", "would_run"} and reply["id"] == "r"
    return {entry["name"]: (entry["kind"], entry["why"]) for entry in reply["would_run"]}


def test_each_change_is_listed_with_its_cause(lab):
    lab.write(FLOW)
    lab.run("--notify", f"echo notified >> {lab.folder}/marks")
    assert would_run(lab) == {}
    assert would_run(lab, "--redo", "fed", "--max-launches", "99").keys() == {"fed"}
    assert would_run(lab, "--recheck")["same"][0] == "check"

    lab.edit("one", "two")
    lab.edit("# More.", "run.decide('ship', 'Ship?'), run.do(sh('new', 'true', inputs={'f': Path('flow.py')}))")
    found = would_run(lab)
    kinds = {"reworded": "job", "fed": "job", "new": "job", "step": "step", "command": "step", "ship": "decision"}
    assert {name: kind for name, (kind, _) in found.items()} == kinds
    assert "prompt" in found["reworded"][1] and "input" in found["fed"][1]
    lines = lab.cli("resume", "r", "--dry-run").out.splitlines()
    assert all(any(name in line and why in line for line in lines) for name, (_, why) in found.items())

    launched = len(lab.launched)
    lab.resume(code=3)
    assert sorted(lab.launched[launched:]) == ["fed", "new", "reworded"]


def test_an_orphan_is_left_at_work_whatever_has_become_of_its_job(lab):
    lab.write("async def main(run): await run.do(sh('job', 'gate go'))")
    controller = lab.start()
    orphan = lab.wait_for("job")
    lab.cli.kill(controller)
    would_run(lab)
    would_run(lab, "--redo", "job")
    lab.edit("gate go", "true")
    assert "prompt" in would_run(lab)["job"][1]
    lab.edit("await run.do(sh('job', 'true'))", "pass")
    assert would_run(lab) == {}
    assert (is_alive(orphan.pid), lab.status()["state"]) == (True, "orphaned")
