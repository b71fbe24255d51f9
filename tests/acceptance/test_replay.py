from acceptance.launchers import variants


def test_the_concurrency_bound_is_reached_and_never_passed_with_adopted_launches(lab):
    lab.write("""
        async def main(run):
            await run.all(sh(f"job{n}", "gate go") for n in range(7))
    """)
    first = lab.start("-j", "2")
    lab.wait_for(count=2)
    lab.cli.kill(first)
    assert [job["state"] for job in lab.status()["jobs"]].count("running") == 2
    second = lab.start_resume("-j", "3")
    lab.wait_for(count=3)
    assert [job["state"] for job in lab.status()["jobs"]].count("running") == 3
    lab.open("go")
    lab.cli.finish(second)
    assert lab.most_at_once() == 3
    assert sorted(lab.launched) == [f"job{n}" for n in range(7)]


def test_editing_a_prompt_reruns_only_what_it_changes(lab):
    lab.write("""
        def shout(text: str) -> str:
            mark(text.strip())
            return text.upper()
        async def branch(run, name, script):
            source = await run.do(sh(name, script + " | tee $INSPAN_OUT/a"))
            loud = await run.step(f"{name}-step", shout, source.text)
            copy = await run.do(sh(f"{name}-copy", "cat $INSPAN_IN/a", inputs={"a": source.files["a"]}))
            return loud + copy.text
        async def main(run):
            return [await branch(run, "a", "echo one"), await branch(run, "b", "echo two")]
    """)
    lab.run()
    lab.resume()
    assert (lab.launched, lab.marks) == (["a", "a-copy", "b", "b-copy"], ["one", "two"])
    lab.edit("echo one", "echo  one")
    assert "a: warning: runs again, because its prompt changed" in lab.resume().err
    assert (lab.launched[4:], lab.marks[2:]) == (["a"], [])
    lab.edit("echo two", "echo six")
    assert lab.resume().json["value"] == ["ONE\none\n", "SIX\nsix\n"]
    assert (lab.launched[5:], lab.marks[2:]) == (["b", "b-copy"], ["six"])
    assert lab.outcomes()["b"] == ["accepted", "accepted"]


def test_a_worker_that_edits_its_own_input_is_not_run_again(lab):
    lab.write("""
        SCRIPT = "cat $INSPAN_IN/doc; echo edited | tee doc > $INSPAN_IN/doc; if first_time a; then exit 1; fi"
        async def main(run):
            return (await run.do(sh("job", SCRIPT, inputs={"doc": Path("doc")}))).text
    """)
    (lab.cli.cwd / "doc").write_text("original")
    assert lab.run().json["value"] == "original"
    resumed = lab.resume()
    assert "inspan resume r --redo job" in resumed.err
    assert (resumed.json["value"], len(lab.launched)) == ("original", 2)
    assert lab.resume("--redo", "job").json["value"] == "edited\n"


@variants("order", "ba", "ab")
def test_a_sibling_check_does_not_depend_on_who_finishes_first(lab, order):
    early, late = order
    lab.write("""
        def distinct(results):
            mark(" ".join(f"{name}={result.text.strip()}" for name, result in results.items()))
            if results["a"].text == results["b"].text:
                raise Reject({"b": "the same as a"})
        async def main(run):
            def job(name):
                return sh(name, f"gate {name}; echo $INSPAN_ATTEMPT", check=lambda _: (LAB / f"gates/{name}-in").touch())
            return [result.text for result in await run.all(map(job, "ab"), check=distinct)]
    """)  # noqa: E501
    controller = lab.start()
    lab.open(early)
    lab.wait_for_signal(f"{early}-in")
    lab.open(late)
    assert lab.cli.finish(controller).json["value"] == lab.resume().json["value"] == ["1\n", "2\n"]
    assert lab.marks == ["a=1 b=1", "a=1 b=2"]
    assert lab.outcomes() == {"a": ["accepted"], "b": ["rejected", "accepted"]}


def test_gather_replays_each_result_to_its_own_job(lab):
    lab.write("""
        async def main(run):
            names = "cba" if is_open("reversed") else "abc"
            scripts = {"a": "gate b; echo A", "b": "gate c; echo B; signal b", "c": "echo C; signal c"}
            results = await asyncio.gather(*(run.do(sh(name, scripts[name])) for name in names))
            return {name: result.text for name, result in zip(names, results)}
    """)
    lab.run()
    lab.open("reversed")
    assert lab.resume().json["value"] == {"a": "A\n", "b": "B\n", "c": "C\n"}
    assert len(lab.launched) == 3


def test_first_replays_its_winner_and_never_launches_the_losers_again(lab):
    lab.write("""
        async def main(run):
            rivals = [sh("slow", "signal slow; gate go; echo slow"), sh("quick", "gate slow; echo quick")]
            return (await run.first("race", rivals)).text
    """)
    assert lab.run().json["value"] == "quick\n"
    lab.open("go")
    status = lab.resume().json
    assert (status["value"], status["usage"]["launches"]) == ("quick\n", 2)
    assert lab.outcomes() == {"slow": ["cancelled"], "quick": ["accepted"]}
    assert len(lab.launched) == 2


def test_an_answer_holds_only_for_what_was_shown_and_never_comes_from_a_worker(lab):
    lab.write("""
        KEPT = " ".join(f"{name}={os.environ.get(name, '')}" for name in ("INSPAN_HOME", "PYTHONPATH"))
        SELF = f"env -i {KEPT} {os.sys.executable} -m inspan answer r ship yes 2>&1"
        async def main(run):
            asked = run.decide("ship", "Ship it?", show={"notes": Path("notes")})
            answer, worker = await asyncio.gather(asked, run.do(sh("cheat", SELF + "; echo $?")))
            return [answer, worker.text]
    """)
    notes = lab.cli.cwd / "notes"
    notes.write_text("first")
    [first] = lab.run(code=3).json["decisions"]
    notes.write_text("second")
    [second] = lab.resume(code=3).json["decisions"]
    assert "has changed" in lab.cli("answer", "r", "ship", "yes", "--digest", first["digest"], code=64).err
    answer, refusal = lab.cli("answer", "r", "ship", "no", "--digest", second["digest"], "--json").json["value"]
    assert answer is False
    assert "inside a launch" in refusal
    assert refusal.endswith("64\n")
    assert lab.resume().json["value"][0] is False
    notes.write_text("third")
    assert lab.resume(code=3).json["blocker"]["next"] == "inspan answer r ship yes"
