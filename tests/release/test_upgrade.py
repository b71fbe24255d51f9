"""Release 0.1.0, taken from the history, really begins each run. This code goes on with it, and repeats no launch."""

import json
import shlex
from dataclasses import dataclass

import pytest
from lab import Lab
from lane.project import PASS, Project, fail
from memory.helpers import jsonl, reader, said
from support import wait_until
from workspace.folders import write

from inspan import runs
from inspan.audit.report import completed
from inspan.memory import Store

pytestmark = pytest.mark.full


@dataclass
class Upgrade:
    """`stop` says where the old release leaves the run: `done`, `asking`, `paused-after-N` or `live-in-N` launches."""

    lab: Lab
    release: dict
    stop: str

    def go(self, script, *command):
        """The status that this code ends the run with. In `script`, `hold` is where a live launch waits."""
        lab, cli = self.lab, self.lab.cli
        state, _, count = self.stop.rpartition("-")
        held = count if state == "live-in" else 0
        lab.play(
            f'hold() {{ [ "$(grep -c ^start "$LAB/witness")" != {held} ] || {{ signal held; gate go; }}; }}\n{script}'
        )
        limit = ["--max-launches", count] if state == "paused-after" else []
        old = cli.start(*command, "--worker", lab.worker.name, *limit, env=self.release)
        if held:
            lab.wait_for_signal("held")
            cli.kill(old)
        else:
            cli.finish(old, code=2 if limit else 3 if self.stop == "asking" else 0)

        (folder,) = (cli.home / "runs").iterdir()
        run = runs.find(folder)
        if self.stop == "asking":
            (decision,) = run.summary()["decisions"]
            new = cli.start("answer", run.ref, decision["name"], "yes")
        else:
            new = cli.start("resume", run.ref, "--max-launches", "none")
        if held:
            wait_until(lambda: new.poll() is not None or run.launches()[-1]["adopted"], "adoption")
            lab.open("go")
        cli.finish(new)
        status = run.status()
        assert (status["state"], status["usage"]["launches"]) == ("done", len(lab.launched))
        assert [job["name"] for job in status["jobs"] if job["revisions"] > 1 or job["state"] == "removed"] == []
        return status


@pytest.fixture
def upgrade(lab, release, stop):
    return Upgrade(lab, release, stop)


FLOW = '''
    from pydantic import BaseModel, Field

    class Line(BaseModel):
        """One line."""
        number: int = Field(description="From 1.")

    class Plan(BaseModel):
        """What to do."""
        title: str
        lines: list[Line]

    def measure(result: Result, source: Path) -> Path:
        mark("measured")
        return result.files["copy"]

    def second_try(result):
        mark("checked")
        if result.files["copy"].read_text() == "pinned 1":
            raise Reject("again")

    async def main(run, ask: bool):
        wording = {"prompt": "Reworded.", "key": 1} if hasattr(run, "lock") else {"prompt": "Plan."}
        plan = await run.do(Job("plan", returns=Plan, **wording))
        inputs = {"source": Path("source"), "tools": Path("tools"), "note": "text"}
        copy = await run.do(Job("copy", "Copy.", inputs=inputs, outputs=["copy"], after=plan, check=second_try))
        path = await run.step("measure", measure, copy, Path("source").absolute())
        won = await run.first("race", [Job("quick", f"Read {path}."), Job("slow", "Wait.")])
        if ask:
            await run.decide("plan-ok", "Ship?", show={"copy": path})
        last = await run.do(Job("last", "Last.", inputs={"copy": path}, returns=list[Line]))
        return [plan.value.title, path.read_text(), won.text, last.value[0].number]
'''
PLAIN = """case $INSPAN_JOB in
plan) hold; echo '{"title": "Plan", "lines": [{"number": 1}]}';;
copy) hold; printf "%s $INSPAN_ATTEMPT" "$(cat "$INSPAN_IN/source")" > "$INSPAN_OUT/copy"; echo edited > source;;
quick) gate racing; printf won;;
slow) signal racing; gate never;;
last) echo '[{"number": 7}]';;
esac"""


@pytest.mark.parametrize("stop", ["done", "asking", "live-in-1", "live-in-3"])
def test_a_workflow(lab, upgrade, stop):
    lab.write(FLOW)
    write(lab.cli.cwd, {"source": "pinned", "tools/run.sh": "true", "tools/notes": "text"})
    (lab.cli.cwd / "tools/run.sh").chmod(0o755)
    status = upgrade.go(PLAIN, "run", "flow.py", f"ask={stop == 'asking'}")
    lab.edit("One line.", "A new docstring.")
    assert status["value"] == lab.cli("resume", status["id"], "--json").json["value"] == ["Plan", "pinned 2", "won", 7]
    assert sorted(lab.launched) == ["copy", "copy", "last", "plan", "quick", "slow"]
    assert lab.marks == ["checked", "checked", "measured"]


async def test_a_failed_job_that_an_old_step_hides_is_not_said_to_be_redone(lab, release):
    lab.write("""
        async def main(run):
            async def attempt() -> list[str]:
                endings = await run.all([sh("job", "! first_time a", retries=0)], keep_going=True)
                return [type(ending).__name__ for ending in endings]
            return await run.step("attempt", attempt)
    """)
    lab.cli.finish(lab.start(env=release))
    assert lab.resume("--dry-run").json["would_run"] == await runs.find("r").resume(runs.Options(dry_run=True)) == []
    lab.cli("status", "r", env=release)  # A dry run upgrades nothing.

    assert "name that step" in lab.resume("--redo-failed", code=1).err
    assert lab.resume("--redo", "attempt").json["value"] == ["Result"]


@pytest.mark.parametrize("stop", ["done", "paused-after-1", "live-in-2"])
def test_ask(lab, upgrade):
    write(lab.cli.cwd, {"a.txt": "before\n"})
    script = 'echo new > b.txt; hold; echo "try $INSPAN_ATTEMPT" > a.txt; printf Edited.'
    status = upgrade.go(script, "ask", "-p", "Edit a.txt.", "--verify", "grep 2 a.txt")
    assert (status["value"]["response"], status["value"]["changed_files"]) == ("Edited.", ["a.txt", "b.txt"])
    assert lab.launched == ["turn-1/ask"] * 2
    assert (lab.cli.cwd / "a.txt").read_text() == "try 2\n"
    lab.cli("ask", "--undo", status["id"])
    assert {path.name: path.read_text() for path in lab.cli.cwd.iterdir()} == {"a.txt": "before\n"}


FOUND = [{"title": "Bad", "severity": "high", "file": name, "line": 1, "evidence": "bad"} for name in ("1.py", "2.py")]
AUDIT = f"""case $INSPAN_JOB in
audit) hold; echo {shlex.quote(json.dumps({"findings": FOUND}))};;
repair/*) echo half > "${{INSPAN_JOB#repair/}}.py"; hold; echo good > "${{INSPAN_JOB#repair/}}.py"; echo Mended;;
*) hold; echo {shlex.quote(PASS)};;
esac"""


@pytest.mark.parametrize("stop", ["done", "paused-after-2", "live-in-1", "live-in-3", "live-in-4"])
def test_audit(lab, upgrade):
    write(lab.cli.cwd, {"1.py": "bad\n", "2.py": "bad\n"})
    flags = (
        "--fix",
        "--top=2",
        f"--verify=echo >> {lab.folder}/verified; grep good *.py",
        "--reviewer",
        lab.worker.name,
    )
    repairs = [finding["repair"] for finding in upgrade.go(AUDIT, "audit", *flags)["value"]["findings"]]
    assert [(it["status"], it["changed_files"]) for it in repairs] == [("verified", ["1.py"]), ("verified", ["2.py"])]
    assert all("-bad\n+good" in it["diff"] and it["review"] and it["verify"]["output"] for it in repairs)
    assert (lab.folder / "verified").read_text() == "\n\n"
    assert [job.split("/")[0] for job in lab.launched] == ["audit", "repair", "review", "repair", "review"]
    assert [(lab.cli.cwd / name).read_text() for name in ("1.py", "2.py")] == ["good\n"] * 2


def test_an_old_audits_findings_are_repaired_and_its_id_reads_again(lab, release):
    write(lab.cli.cwd, {"1.py": "bad\n", "2.py": "bad\n"})
    lab.play(f"hold() {{ :; }}\n{AUDIT}")
    call = ("audit", "--id=r", "--worker", lab.worker.name)
    lab.cli(*call, env=release)
    assert lab.cli("audit", "fix", "r", "2").out.endswith("2 findings, 1 repaired but unverified.\n")
    assert [(lab.cli.cwd / name).read_text() for name in ("1.py", "2.py")] == ["bad\n", "good\n"]
    assert lab.launched == ["audit", "repair/2"]
    write(lab.cli.cwd, {"2.py": "bad again\n"})
    assert "now r.1" in lab.cli(*call).err and lab.launched[2:] == ["audit"]


def test_a_failed_audit_in_a_scope_has_the_same_report_and_the_same_files_to_read(lab, release):
    lab.write("""
        from inspan.audit import AuditFailed, audit

        async def main(run):
            try:
                options = {"focus": "x\\nFiles:\\n- y", "verify": "ls", "reviewer": run.worker.name}
                await audit(run.scope("a"), ["src"], fix=True, **options)
            except AuditFailed as failure:
                return failure.report
    """)
    found = json.dumps({"findings": [FOUND[0] | {"file": "src/1.py"}]})
    lab.play(f"""case $INSPAN_JOB in
        a/audit) echo {shlex.quote(found)};;
        a/repair/1) echo good > src/1.py; echo Mended;;
        *) echo {shlex.quote(fail("No test."))};;
    esac""")
    write(lab.cli.cwd, {"src/1.py": "bad\n", 'src/"odd\n.py': "", "src/é.py": ""})
    old = lab.cli("run", "flow.py", "--id=r", "--worker", lab.worker.name, "--json", env=release).json
    assert old["value"]["findings"][0]["repair"]["reason"] == "the reviewer failed it"
    write(lab.cli.cwd, {f"src/later{number}.py": "" for number in range(50)})
    new = lab.cli("resume", "r", "--json").json
    assert (new["value"], new["usage"]) == (completed(old["value"]) | {"files_read": 3}, old["usage"])
    assert runs.find("r").steps()[0]["value"]["parts"] == [['src/"odd\n.py', "src/1.py", "src/é.py"]]


def test_a_failed_distill_has_the_same_report(lab, release):
    lab.cli("memory", "init", env=release)
    write(lab.cli.cwd, {"one.jsonl": jsonl([said("user", "FACT db/port: It is 5433.")])})
    flags = ("--id=r", "--worker", reader("invent", 9), "--json")
    old = lab.cli("memory", "distill", "one.jsonl", *flags, env=release, code=1).json
    assert old["value"]["sessions"][0]["staged"] == ["db/port"]
    new = lab.cli("resume", "r", "--json", code=1).json
    assert (new["value"], new["usage"]) == (old["value"], old["usage"])


LANE = f"""case $INSPAN_JOB in
build-*) echo "$INSPAN_JOB" >> early.txt; git add .; git commit -qm Mine
  hold; echo "good $INSPAN_JOB" > feature.txt; echo Added;;
review-1/*) hold; echo {shlex.quote(fail("Too slow."))};;
*) hold; echo {shlex.quote(PASS)};;
esac"""


@pytest.mark.parametrize("stop", ["done", "asking", "paused-after-1", "live-in-3", "live-in-4"])
def test_a_lane(lab, upgrade, stop):
    project = Project(lab.cli, lab.worker)
    flags = ("--verify", "grep -q good feature.txt", "--until", "merge", *["--approve"] * (stop == "asking"))
    status = upgrade.go(LANE, "lane", "start", "Add the feature", *flags)
    assert lab.launched == ["build-1", "review-1/1", "build-2", "review-2/1"]
    assert status["value"]["merged"] == project.tip()
    shipped = [project.git("show", f"main:{name}") for name in ("early.txt", "feature.txt")]
    assert shipped == ["build-1\nbuild-2", "good build-2"]
    assert (project.git("status", "--porcelain"), project.worktrees()) == ("", [])
    if stop in ("paused-after-1", "live-in-3"):  # The rejected round of the old release does not ship.
        assert project.git("log", "--format=%s").split("\n") == ["Add the feature", "Begin"]
    lab.cli("lane", "start", "Add the feature", *flags, "--id", status["id"], "--worker", lab.worker.name)


@pytest.mark.parametrize("stop", ["done", "paused-after-1", "live-in-2"])
def test_memory_distill(lab, upgrade):
    sections = "".join(f"## {name}\n\nAs you like.\n\n" for name in ("What to capture", "How to write it"))
    turns = [f"FACT {key}: It is so for {key}.\n" + "More. " * 300 for key in ("db/port", "ci/cache")]
    policy = f"---\nchunk_chars: 2000\n---\n{sections}## Dedup and updates\n\nAdd what is new.\n"
    write(lab.cli.cwd, {"MEMORY.md": policy, "one.jsonl": jsonl(said("user", text) for text in turns)})
    status = upgrade.go(f"hold; {reader().removeprefix('cmd:')}", "memory", "distill", "one.jsonl", "-j", "1")
    assert lab.launched == ["read/one/1-1", "read/one/2-2"]
    assert [session["read_lines"] for session in status["value"]["sessions"]] == [2]
    assert sorted(Store(lab.cli.cwd).inbox.keys()) == ["ci/cache", "db/port"]
