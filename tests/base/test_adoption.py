"""What a resume does with running launches when the workflow does not simply ask for them again."""

from support import wait_until


def test_a_launch_behind_the_workflows_own_semaphore_is_not_taken_for_removed(lab):
    lab.write("""
        async def main(run):
            turn = asyncio.Semaphore(1)
            async def one(name):
                async with turn:
                    await run.do(sh(name, "gate go" if name == "a" else "signal go"))
            await asyncio.gather(*map(one, "ba" if is_open("reversed") else "ab"))
    """)
    controller = lab.start()
    lab.wait_for("a")
    lab.cli.kill(controller)
    lab.open("reversed")
    lab.resume()
    assert lab.outcomes() == {"a": ["accepted"], "b": ["accepted"]}


def test_a_launch_behind_a_decision_that_is_asked_again_is_not_taken_for_removed(lab):
    lab.write("""
        async def main(run):
            await run.decide("plan", "Go?", show={"plan.md": Path("plan.md")})
            return (await run.do(sh("job", "echo done >> plan.md; signal edited; gate go; printf built"))).text
    """)
    (lab.cli.cwd / "plan.md").write_text("Plan.")
    lab.run(code=3)
    controller = lab.cli.start("answer", "r", "plan", "yes")
    lab.wait_for_signal("edited")
    lab.cli.kill(controller)
    lab.edit("async def main(run):", "async def main(run):\n    asyncio.create_task(opener(run))")
    lab.flow.write_text(lab.flow.read_text() + "\nasync def opener(run): await run.do(sh('opener', 'signal go'))\n")
    lab.resume(code=3)
    lab.edit("asyncio.create_task(opener(run))", "")
    assert lab.cli("answer", "r", "plan", "yes").out == "built\n"
    assert lab.launched == ["job", "opener"]


def test_a_race_that_is_run_again_forgets_its_old_winner(lab):
    lab.write("""
        async def main(run):
            jobs = [sh("a", "first_time a", retries=0), sh("b", "gate go; printf b")]
            return (await run.first("race", jobs)).text
    """)
    lab.run()
    starts = len(lab.starts("b"))
    controller = lab.start_resume("--redo", "a")
    lab.wait_for("b", starts + 1)
    wait_until(lambda: lab.outcomes()["a"] == ["accepted", "crashed"], "the old winner to fail")
    lab.cli.kill(controller)
    controller = lab.start_resume()
    lab.wait_for_adoption()
    lab.open("go")
    assert lab.cli.finish(controller).json["value"] == "b"


def test_cancel_counts_the_stated_price_of_a_launch_that_it_knows_only_by_name(lab):
    lab.write("async def main(run): await run.do(sh('job', 'gate go', worker=Command(run.worker.argv, cost=3)))")
    controller = lab.start()
    lab.wait_for("job")
    assert lab.status()["usage"]["cost"] is None
    lab.cli.kill(controller)
    assert lab.cli("cancel", "r", "--json").json["usage"]["cost"] == 3
