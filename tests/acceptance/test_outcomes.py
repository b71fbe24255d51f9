def test_each_ending_has_its_own_outcome_and_a_restart_adds_no_launch(lab):
    lab.write("""
        def never(result):
            raise Reject("not good enough")
        async def main(run):
            endings = await run.all([
                sh("missing", "true", outputs=["a"], attempts=2),
                sh("rejected", "true", check=never, attempts=2),
                sh("problem", "echo cannot > $INSPAN_PROBLEM"),
                sh("crashed", "echo boom >&2; exit 7", retries=1),
                sh("timeout", "while :; do echo busy; sleep 0.05; done", timeout=1, retries=0),
                sh("stalled", "gate never", stall=1, retries=0),
            ], keep_going=True)
            return {it.name: [it.outcome, len(it.launches), it.reason] for it in endings}
    """)
    first = lab.run().json
    assert {name: ending[:2] for name, ending in first["value"].items()} == {
        "missing": ["missing", 2],
        "rejected": ["rejected", 2],
        "problem": ["problem", 1],
        "crashed": ["crashed", 2],
        "timeout": ["timeout", 1],
        "stalled": ["stalled", 1],
    }
    assert "exit code 7: boom" in first["value"]["crashed"][2]
    assert {job["state"] for job in first["jobs"]} == {"failed"}
    launched = lab.launched
    second = lab.resume().json
    assert (second["value"], second["jobs"], second["usage"]) == (first["value"], first["jobs"], first["usage"])
    assert lab.launched == launched


def test_faults_and_verdicts_spend_different_budgets(lab):
    lab.write("""
        SCRIPT = "if first_time 1; then exit 1; elif first_time 2; then exit 0; fi; touch $INSPAN_OUT/a"
        async def main(run):
            await run.do(sh("job", SCRIPT, outputs=["a"], attempts=2, retries=1))
    """)
    lab.run()
    assert lab.outcomes() == {"job": ["crashed", "missing", "accepted"]}


def test_a_failed_job_stays_failed_until_a_higher_limit_or_a_redo(lab):
    lab.write("""
        async def main(run):
            await run.do(sh("job", "true", outputs=["a"], attempts=1))
    """)
    assert lab.run(code=1).json["state"] == "failed"
    lab.resume(code=1)
    assert len(lab.launched) == 1
    lab.edit("attempts=1", "attempts=2")
    lab.resume(code=1)
    assert len(lab.launched) == 2
    lab.resume("--redo-failed", code=1)
    assert len(lab.launched) == 4


def test_a_spent_budget_pauses_the_run_however_the_workflow_guards_itself(lab):
    lab.write("""
        async def main(run):
            try:
                jobs = (run.do(sh(f"job{n}", "true")) for n in range(4))
                return len(await asyncio.gather(*jobs, return_exceptions=True))
            except BaseException:
                return "swallowed"
    """)
    status = lab.run("--max-launches", "2", code=2).json
    assert (status["state"], status["blocker"]["kind"], status["value"]) == ("exhausted", "budget", None)
    assert lab.outcomes() == {"job0": ["accepted"], "job1": ["accepted"], "job2": [], "job3": []}
    assert lab.resume(code=2).json["usage"]["launches"] == len(lab.launched) == 2
    assert lab.cli(*status["blocker"]["next"].split()[1:]).out == "4\n"
    assert sorted(lab.launched) == ["job0", "job1", "job2", "job3"]


def test_a_program_that_is_not_installed_spends_nothing(lab):
    lab.write("""
        async def main(run):
            await run.all(Job(f"job{n}", "Work.", worker=Command([LAB / "later"]), retries=0) for n in range(10))
    """)
    status = lab.run("-j", "1", code=3).json
    assert status["blocker"]["kind"] == "blocked"
    assert "later" in status["blocker"]["message"]
    assert status["usage"]["launches"] == 0
    assert sum(len(job["launches"]) for job in status["jobs"]) == 1
    (lab.folder / "later").symlink_to("/usr/bin/true")
    assert lab.resume("-j", "8").json["usage"]["launches"] == 10
