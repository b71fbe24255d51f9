"""Whole workflows made from a seed, and driven through kills, edits, decisions and spent budgets.

Each must end or pause, do no task twice, keep its locks and limits, leave no process, and give the model's value.
`SEEDS=100-160` runs other seeds than the usual few, and `SEEDS=7` one.
"""

import itertools
import json
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from base.generated_flow import digest, task_of
from lab import Lab
from support import PATIENCE, Cli, wait_until

from inspan import runs

FIRST, _, LAST = os.environ.get("SEEDS", "").partition("-")
# The usual few have contended locks of both kinds, and every disturbance.
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1) if FIRST else (6, 9, 10, 18, 19, 20)
SIDE_BY_SIDE = 6  # A pause through asyncio's own waits is seconds of idle time.

LEAVES = ("job", "job", "job", "job", "all", "first", "decide", "command", "thread", "wait")
GROUPS = ("sequence", "asyncio_gather", "task_group", "run_gather", "run_gather")
WRAPPERS = ("checked", "checked", "step", "lock", "lock")
LOCKS = 2
MOST_DECISIONS = 3
LAUNCHES = range(6, 20)
DISTURBANCES = ("kill", "kill and edit", "kill and typo", "interrupt", "edit", "answer early")
STOPS = {"kill": (signal.SIGKILL, -9), "interrupt": (signal.SIGINT, 130)}

WORKER = r"""
trap 'exit 1' TERM
read -r task conduct held < "$INSPAN_PROMPT_FILE"
[ "$conduct" = crashes ] && first_time "$task" && exit 1
echo "$INSPAN_LAUNCH $task.$INSPAN_ATTEMPT $held" >> "$LAB/marks"
read -r from turn linger < "$LAB/hold"
if [ "$(wc -l < "$LAB/marks")" -ge "$from" ]; then signal "held-$turn"; gate "go-$turn"; sleep "$linger"; fi
[ "$conduct" = dawdles ] && sleep 0.3
[ "$conduct" = fails ] && echo no > "$INSPAN_PROBLEM"
printf %s "$task.$INSPAN_ATTEMPT"
"""


class Author:
    """Writes and edits plans. Locks nest in one order, so no plan has a deadlock of its own."""

    def __init__(self, chance):
        self.chance = chance
        self.numbers = itertools.count()
        self.decisions = 0
        self.lock_kinds = chance.choices(["asyncio_lock", "run_lock"], k=LOCKS)

    def plan(self):
        while True:
            self.decisions = 0
            plan = self.group(depth=3, free_lock=0)
            predict(plan, "", needed := set())
            if len(needed) in LAUNCHES and self.decisions <= MOST_DECISIONS:
                return plan

    def node(self, kind, **fields):
        return {"kind": kind, "name": f"{kind}-{next(self.numbers)}", "edits": 0, **fields}

    def any(self, depth, free_lock):
        (make,) = self.chance.choices([self.leaf, self.group, self.wrapper], [1, depth / 2, 2 * depth])
        return make(depth, free_lock)

    def group(self, depth, free_lock):
        """Half are loops, whose branches have one shape and so want the same locks."""
        kind, width, loop = self.chance.choice(GROUPS), self.chance.randint(2, 3), self.chance.random() < 0.5
        children, shape = [], self.chance.getstate()
        for _ in range(width):
            if loop:
                self.chance.setstate(shape)
            children.append(self.any(depth - 1, free_lock))
        return self.node(kind, children=children)

    def wrapper(self, depth, free_lock):
        kind = self.chance.choice(WRAPPERS)
        if kind == "lock" and free_lock < LOCKS:
            lock = self.chance.choice([free_lock, free_lock, LOCKS - 1])
            inside = self.any(depth, lock + 1)
            return self.node(self.lock_kinds[lock], lock=lock, shared=self.chance.random() < 0.25, children=[inside])
        children = [self.any(depth - 1, free_lock)]
        if kind == "checked":
            return self.node(kind, conduct="works", rejects=self.chance.random() < 0.3, children=children)
        return self.node("step", children=children)

    def leaf(self, depth, free_lock):
        kind = self.chance.choice(LEAVES)
        self.decisions += kind == "decide"
        if kind == "job":
            return self.job()
        if kind == "all":
            return self.node(kind, jobs=[self.job(), self.job()])
        if kind == "first":
            return self.node(kind, jobs=[self.job(), self.node("job", conduct="dawdles")])
        return self.node(kind)

    def job(self):
        return self.node("job", conduct=self.chance.choice(["works", "works", "dawdles", "crashes", "fails"]))

    def edit(self, plan):
        """Rewords a node, or puts a new job in its place."""
        parent, place = self.chance.choice(list(editable(plan)))
        edited = parent["children"][place]
        if self.chance.random() < 0.5:
            edited["edits"] += 1
        else:
            parent["children"][place] = self.job()
        return edited["name"]


def editable(node):
    """Not what is inside a check, since an edited check keeps its verdicts."""
    if node["kind"] != "checked":
        for place, child in enumerate(node.get("children", ())):
            yield node, place
            yield from editable(child)


def predict(node, given, needed):
    """The node's value. Adds to `needed` each attempt at a task that it must have launched."""
    task = task_of(node, given)
    parts = node.get("children") or node.get("jobs")
    match node["kind"]:
        case "job":
            needed.add(f"{task}.1")
            return "failed" if node["conduct"] == "fails" else f"{task}.1"
        case "checked":
            for text in [f"{task}.1", f"{task}.2"][: 1 + node["rejects"]]:
                needed.add(text)
                found = predict(parts[0], text, needed)
            return digest(text, found)
        case "all" | "asyncio_gather" | "task_group" | "run_gather":
            return digest(*(predict(part, task, needed) for part in parts))
        case "sequence" | "step" | "asyncio_lock" | "run_lock":
            for part in parts:
                task = predict(part, task, needed)
            return task
        case "decide":
            return f"not {task}"
        case _:
            return task


class Trial:
    """One seed's run, with a user who disturbs it a few times and then only clears its blockers."""

    def __init__(self, lab, seed):
        self.lab = lab
        self.chance = chance = random.Random(seed)
        self.author = Author(chance)
        self.plan = self.author.plan()
        self.concurrency = chance.choice([1, 2, 4, 4])
        self.budgets = [*sorted(chance.sample(range(1, 9), chance.choice([0, 1, 1, 2]))), "none"]
        self.disturbances = chance.choices(DISTURBANCES, k=chance.randint(2, 4))
        self.answered = []
        self.interrupted = set()
        self.story = []

    @property
    def run(self):
        return runs.find(self.lab.run_folder)

    def drive(self):
        self.lab.play(WORKER)
        for turn in itertools.count():
            assert turn < 30, "it pauses again and again"
            disturbance = self.disturbances.pop() if self.disturbances else ""
            code = self.one_pass(turn, disturbance)
            self.story.append(f"{disturbance or 'resume'}: exit {code}")
            if code == 0 and not disturbance:
                return
            if code in (2, 3):
                self.clear_blocker()
            if code == 130:
                self.interrupted |= {it["id"] for it in self.run.launches() if it["outcome"] == "cancelled"}
                assert not self.run.has_live_launch
            if "typo" in disturbance:
                self.resume_with_a_typo()
            if "edit" in disturbance:
                self.story.append(f"edited {self.author.edit(self.plan)}")

    def one_pass(self, turn, disturbance):
        lab, (stop, stopped) = self.lab, STOPS.get(disturbance.partition(" ")[0], (None, 0))
        hold_from = len(lab.marks) + self.chance.randint(1, 4) if stop else 10**6
        (lab.folder / "hold.new").write_text(f"{hold_from} {turn} {self.chance.choice([0, 2])}\n")
        (lab.folder / "hold.new").replace(lab.folder / "hold")
        (lab.cli.cwd / "plan.json").write_text(json.dumps(self.plan))
        lab.open(f"go-{turn - 1}")
        flow, limits = Path(__file__).with_name("generated_flow.py"), ("--max-launches", self.budgets[0])
        controller = lab.cli.start("run", flow, "--id", "r", "-j", self.concurrency, *limits, *lab.flags)
        grace, deadline = self.chance.uniform(0, 0.3), time.monotonic() + PATIENCE
        while controller.poll() is None:
            assert time.monotonic() < deadline, f"it hangs: {self.run.summary()}"
            if stop and (lab.folder / f"gates/held-{turn}").exists():
                time.sleep(grace)
                controller.send_signal(stop)
                stop = None
            elif disturbance == "answer early" and lab.starts():
                self.answer()
            time.sleep(0.1)
        done = lab.cli.finish(controller, code=None)
        assert done.code in (0, 2, 3, stopped), done.err
        assert self.budgets[0] == "none" or len(lab.starts()) <= self.budgets[0]
        return done.code

    def resume_with_a_typo(self):
        (self.lab.cli.cwd / "plan.json").write_text("{")
        assert "JSONDecodeError" in self.lab.resume(code=1).err

    def clear_blocker(self):
        status = self.run.summary()
        assert status["blocker"]["kind"] in ("budget", "decision", "answered"), status["blocker"]
        if status["usage"]["launches"] == self.budgets[0]:
            del self.budgets[0]
        else:
            assert status["blocker"]["kind"] != "budget", status
        self.answer()

    def answer(self):
        for decision in self.run.summary()["decisions"]:
            assert decision["show"] not in self.answered, f"{decision['name']} is asked again"
            self.answered.append(decision["show"])
            self.run.answer(decision["name"], f"not {decision['show']}")

    def verify(self):
        lab, status, needed = self.lab, self.run.status(), set()
        assert (status["state"], status["value"]) == ("done", predict(self.plan, "", needed))
        wait_until(lambda: not lab.cli.leftovers(), "every process to end")

        marks = [line.split(" ") for line in lab.marks]
        launches_of = Counter(task for launch, task, _ in marks if launch not in self.interrupted)
        assert [task for task, count in launches_of.items() if count > 1] == []
        assert needed <= launches_of.keys()

        states = {launch["id"]: job["state"] for job in status["jobs"] for launch in job["launches"]}
        assert {states[launch] for launch, task, _ in marks if task in needed} <= {"accepted", "failed"}
        assert not {"pending", "running", "checking"} & {job["state"] for job in status["jobs"]}

        locks_of = {launch: [lock.split(":") for lock in held.split(",")[:-1]] for launch, _, held in marks}
        for together in moments(lab.sightings()):
            assert len(together) <= self.concurrency
            holds = [hold for launch in together for hold in locks_of.get(launch, ())]
            for (lock, mode, node), (other_lock, _, other_node) in itertools.permutations(holds, 2):
                assert lock != other_lock or node == other_node or mode == "shared", f"{node} ran beside {other_node}"

        assert lab.resume("--dry-run").json["would_run"] == []


def moments(sightings):
    """The launches that were alive at each start. One that was killed outright has no known end, and is left out."""
    ended = {seen.launch for seen in sightings if seen.kind == "end"}
    alive = set()
    for seen in sightings:
        if seen.launch in ended:
            alive ^= {seen.launch}
            yield set(alive)


def try_seed(folder, seed):
    folder.mkdir()
    lab = Lab(Cli(folder), folder)
    trial = Trial(lab, seed)
    try:
        trial.drive()
        trial.verify()
    except Exception as error:
        error.add_note(f"SEEDS={seed} in {folder}: {'; '.join(trial.story)}")
        raise
    finally:
        lab.close()
        lab.cli.close()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("start", range(0, len(SEEDS), SIDE_BY_SIDE))
@pytest.mark.full
def test_a_generated_workflow_gives_its_value_and_does_nothing_twice(tmp_path, start):
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        trials = [pool.submit(try_seed, tmp_path / str(seed), seed) for seed in SEEDS[start : start + SIDE_BY_SIDE]]
    if failures := [trial.exception() for trial in trials if trial.exception()]:
        raise ExceptionGroup("generated workflows failed", failures)
