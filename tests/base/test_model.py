"""The ledger and the budgets, held against a model small enough to check by eye."""

import asyncio
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from inspan import Budget, Command, Job, JobFailed, Reject, RunPaused, open_run, runs
from inspan.runs import Clock

# Takes its next act from a queue that the model also reads; an empty queue means success.
WORKER = """
act=$(head -n 1 queue); sed 1d queue > rest; mv rest queue; echo "$INSPAN_JOB" >> witness
case $act in
    crashed) exit 1 ;;
    problem) echo no > "$INSPAN_PROBLEM" ;;
    missing) ;;
    *) echo "$act" > "$INSPAN_OUT/a" ;;
esac
"""
NAMES = st.sampled_from("ab")


class NoWaiting(Clock):
    async def sleep(self, seconds):
        pass


def check(result):
    if result.files["a"].read_text() == "rejected\n":
        raise Reject("no")


class Ledger(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.revisions = defaultdict(list)
        self.outcomes = defaultdict(list)
        self.started = []
        (self.folder / "witness").touch()

    def teardown(self):
        shutil.rmtree(self.folder)

    @rule(
        name=NAMES,
        prompt=st.sampled_from(["one", "two"]),
        acts=st.lists(st.sampled_from(["crashed", "missing", "rejected", "problem", "accepted"]), max_size=4),
        attempts=st.integers(1, 3),
        retries=st.integers(0, 2),
        headroom=st.integers(0, 5),
        by_cost=st.booleans(),
        redo=st.sampled_from([False, False, False, True]),
    )
    def one_pass(self, name, prompt, acts, attempts, retries, headroom, by_cost, redo):
        limit = len(self.started) + headroom
        redo = redo and name in self.outcomes
        (self.folder / "queue").write_text("".join(f"{act}\n" for act in acts))
        job = Job(name, prompt, outputs=["a"], check=check, attempts=attempts, retries=retries)
        budget = Budget(cost=limit / 2) if by_cost else Budget(launches=limit)
        assert asyncio.run(self.real(job, budget, redo)) == self.model(job, acts, limit, redo)

    async def real(self, job, budget, redo):
        worker = Command(["sh", "-c", WORKER], cost=0.5)
        options = {"workdir": self.folder, "worker": worker, "budget": budget, "clock": NoWaiting()}
        try:
            async with open_run(self.folder / "run", redo=[job.name] * redo, **options) as run:
                await run.do(job)
        except JobFailed as failure:
            return f"failed: {failure.outcome}"
        except RunPaused as pause:
            return pause.blocker.kind
        return "done"

    def model(self, job, acts, limit, redo):
        for key in [key for key in self.revisions if redo and key[0] == job.name]:
            del self.revisions[key]
        seen, outcomes, acts = self.revisions[job.name, job.prompt], self.outcomes[job.name], iter(acts)
        while "accepted" not in seen:
            attempts = seen.count("missing") + seen.count("rejected")
            if "problem" in seen or attempts >= job.attempts or seen.count("crashed") > job.retries:
                return f"failed: {seen[-1]}"
            if len(self.started) >= limit:
                return "budget"
            seen.append(next(acts, "accepted"))
            outcomes.append(seen[-1])
            self.started.append(job.name)
        return "done"

    @invariant()
    def the_workers_and_the_ledger_agree_with_the_model(self):
        assert (self.folder / "witness").read_text().split() == self.started
        if self.outcomes:
            status = runs.find(self.folder / "run").status()
            recorded = {job["name"]: [launch["outcome"] for launch in job["launches"]] for job in status["jobs"]}
            assert {name: sorted(it) for name, it in recorded.items()} == {
                name: sorted(it) for name, it in self.outcomes.items()
            }
            assert (status["usage"]["launches"], status["usage"]["cost"] or 0) == (
                len(self.started),
                len(self.started) / 2,
            )


TestLedger = Ledger.TestCase
TestLedger.settings = settings(max_examples=12, stateful_step_count=12)
