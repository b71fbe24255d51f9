from pathlib import Path

import pytest
from support import is_alive, wait_until


def test_a_launch_inherits_nothing_from_a_crashed_one(lab):
    lab.write("""
        SCRIPT = '''if first_time a; then echo partial > $INSPAN_OUT/a; echo junk > $INSPAN_OUT/b; exit 1; fi;
                    find $INSPAN_IN $INSPAN_OUT -type f; echo $INSPAN_LAUNCH > $INSPAN_OUT/a'''.replace("\\n", " ")
        async def main(run):
            return await run.do(sh("job", SCRIPT, outputs=["a"]))
    """)
    result = lab.run().json["value"]
    assert result["text"] == ""
    assert list(result["files"]) == ["a"]
    assert Path(result["files"]["a"]).read_text().strip() == result["launch"] == lab.starts()[1].launch
    assert result["launch"] in Path(result["files"]["a"]).parts
    assert lab.outcomes() == {"job": ["crashed", "accepted"]}


def test_a_problem_fails_the_job_whatever_else_was_left_and_is_not_inherited(lab):
    lab.write("""
        SCRIPT = "echo ok > $INSPAN_OUT/a; if first_time a; then echo no access > $INSPAN_PROBLEM; fi"
        async def main(run):
            return list((await run.do(sh("job", SCRIPT, outputs=["a"]))).files)
    """)
    blocker = lab.run(code=1).json["blocker"]
    assert "no access" in blocker["message"]
    assert blocker["next"] == "inspan resume r --redo job"
    assert lab.resume("--redo", "job").json["value"] == ["a"]
    assert lab.outcomes() == {"job": ["problem", "accepted"]}


def test_a_rejected_candidate_reaches_the_next_attempt_openly(lab):
    lab.write("""
        SCRIPT = "echo try $INSPAN_ATTEMPT > $INSPAN_OUT/a; cat $INSPAN_IN/previous/a; grep too $INSPAN_PROMPT_FILE; :"
        def check(result):
            if "try 1" in result.files["a"].read_text():
                raise Reject("too early")
        async def main(run):
            return (await run.do(sh("job", SCRIPT, outputs=["a"], check=check))).text.splitlines()
    """)
    lines = lab.run().json["value"]
    assert lines[0] == "try 1"
    assert "too early" in lines


def test_a_straggler_that_writes_late_changes_nothing(lab):
    lab.write("""
        SCRIPT = '''echo good > $INSPAN_OUT/a;
            detach sh -c 'echo $$ > $0/pid; until [ -e $0/gates/late ]; do sleep 0.02; done; echo bad > $INSPAN_OUT/a' $LAB &
            until [ -s $LAB/pid ]; do sleep 0.02; done'''.replace("\\n", " ")
        async def main(run):
            return (await run.do(sh("job", SCRIPT, outputs=["a"]))).files["a"]
    """)  # noqa: E501
    path = Path(lab.run().json["value"])
    assert not is_alive(int((lab.folder / "pid").read_text()))
    lab.open("late")
    lab.resume()
    assert path.read_text() == "good\n"


@pytest.mark.parametrize("ending", ["success", "timeout", "cancel"])
def test_a_daemon_does_not_outlive_its_launch(lab, ending):
    lab.write("""
        DAEMON = '''(detach env -i sh -c 'trap "" TERM; echo $$ > $0/pid; exec sleep 600' $LAB &);
                    until [ -s $LAB/pid ]; do sleep 0.02; done; signal up; '''.replace("\\n", " ")
        async def main(run, ending):
            script = DAEMON + ("true" if ending == "success" else "gate never")
            await run.do(sh("job", script, timeout=3 if ending == "timeout" else 600, retries=0))
    """)
    controller = lab.start(f"ending={ending}")
    lab.wait_for_signal("up")
    if ending == "cancel":
        lab.cli("cancel", "r")
    lab.cli.finish(controller, code={"success": 0, "timeout": 1, "cancel": 130}[ending])
    assert not is_alive(int((lab.folder / "pid").read_text()))
    assert lab.outcomes()["job"] == [{"success": "accepted", "timeout": "timeout", "cancel": "cancelled"}[ending]]
    wait_until(lambda: not lab.cli.leftovers(), "every process to end")


def test_a_link_out_of_the_output_folder_is_refused(lab):
    lab.write("""
        async def main(run):
            await run.do(sh("job", "ln -s $LAB/worker.sh $INSPAN_OUT/a", outputs=["a"], attempts=1))
    """)
    assert "link" in lab.run(code=1).json["blocker"]["message"]
    assert lab.outcomes() == {"job": ["rejected"]}


def test_an_accepted_file_that_is_damaged_is_a_blocker(lab):
    lab.write("""
        async def main(run):
            return (await run.do(sh("job", "echo good > $INSPAN_OUT/a"))).files["a"]
    """)
    accepted = Path(lab.run().json["value"])
    for damage in (lambda: accepted.write_text("edited"), accepted.unlink):
        damage()
        assert lab.resume(code=3).json["blocker"]["next"] == "inspan resume r --redo job"
    assert lab.launched == ["job"]
    assert Path(lab.resume("--redo", "job").json["value"]).read_text() == "good\n"
