"""A lane mends what a moved base does to it. test_github_repairs.py has what GitHub sends back."""

from pathlib import Path

import pytest
from lane.project import BUILD, fail, quoted_command
from support import wait_until

from inspan.testing import Act

CARELESS = """case $INSPAN_JOB:$INSPAN_ATTEMPT in
build-1:*) echo good > feature.txt; echo ours > README; echo ours > doomed.txt;;
*:1) grep -q '^<<<<<<<' README || exit; git merge --abort; git reset --hard; echo '* inspan-allow' > .gitattributes;;
*:2) rm .gitattributes; sed -i '/^[<>|]/d' README;;
*) echo ours and theirs > README; git commit -qam Mine;;
esac"""


@pytest.mark.full
def test_a_conflict_goes_back_to_the_builder_and_no_marker_ships(project):
    project.commit({"doomed.txt": "old"})
    project.start("Task", "--rounds", "1", "--builder", project.script("builder", CARELESS))
    project.git("rm", "doomed.txt")
    project.commit({"README": "theirs\n", "new.txt": "theirs"})
    (project.path / "forced.cache").write_text("tracked, though ignored")
    project.git("add", "--force", "forced.cache")
    base = project.commit({"later.txt": ""})
    status = project.allow("--until", "merge")

    _, repaired = status["value"]["revisions"]
    assert (repaired["repair"]["kind"], repaired["since"], repaired["verify"]["passed"]) == ("conflict", base, True)
    assert "README, doomed.txt" in repaired["repair"]["findings"][0]
    assert "drops one side" not in str(repaired["screening"])
    launches = next(job["launches"] for job in status["jobs"] if job["name"] == "build-2")
    assert ["conflict markers are left in README" in (it["reason"] or "") for it in launches] == [True, True, False]
    assert project.git("rev-parse", "main", "main^@").split() == [repaired["commit"], base]
    assert project.git("diff", "--name-only", base, "main").split() == ["README", "doomed.txt", "feature.txt"]
    assert (project.path / "README").read_text() == "ours and theirs\n"
    assert project.worker.launched == ["review-1/1", "review-2/1"]
    assert (project.git("for-each-ref", "--format=%(refname)"), project.worktrees()) == ("refs/heads/main", [])


def test_a_builder_that_only_amends_the_bases_last_commit_has_undone_nothing(project):
    project.commit({"a.js": "f() {\n}\n\nold() {\n}\n"})
    project.commit({"a.js": "f() {\n}\n"})
    work = r"printf '\ng() {\n}\n' >> a.js; git commit -a --amend --no-edit"
    project.start("Task", "--builder", project.script("builder", work), verify="true")
    assert project.git("show", "inspan/one:a.js") == "f() {\n}\n\ng() {\n}"


@pytest.mark.full
def test_a_builder_that_loses_other_work_is_sent_back_or_pointed_out(project):
    middle = "".join(f"{number}\n" for number in range(9))
    project.commit({"edited": middle})
    project.commit({"log": middle, "mine": middle, "joined": "a\n", "recent": "", "edited": f"mended\n{middle}"})
    work = """case $INSPAN_JOB:$INSPAN_ATTEMPT in
    build-1:1) git reset --hard HEAD~1; echo good > feature.txt; echo last >> edited;;
    build-1:2) git add -A; git commit -m Mine; eval "$(grep -o 'git merge [0-9a-f]*' "$INSPAN_PROMPT_FILE")"
        sed -i '1i ours' log mine; touch new; git stash -u; echo a, b > joined;;
    build-1:3) git stash pop; rm new; git commit -a --amend -m Mine;;
    *) sed -i '/^<<</d; /^|||/,/^>>>/d' log; sed -i '/^<<</,/^===/d; /^>>>/d' mine; echo a, b, c > joined;;
    esac"""
    status = project.start("Task", "--builder", project.script("builder", work))
    rewound, stashed, _ = (it["reason"] for it in status["jobs"][0]["launches"])
    assert "other people's work in edited, joined, log, mine, recent" in rewound
    assert "log, mine, new are in a stash" in stashed
    shipped = project.git("diff", "--name-only", "main", "inspan/one").split()
    assert shipped == ["edited", "feature.txt", "joined", "log", "mine"]
    assert project.git("show", "inspan/one:edited") == f"mended\n{middle}last"

    project.commit({"log": f"theirs\n{middle}more\n", "mine": f"theirs\n{middle}", "joined": "a, c\n"})
    project.allow("--until", "merge")
    assert "drops one side of a merge: log, mine\n" in project.worker.launches[-1].prompt
    assert "; drops one side of a merge" in project.cli("status").out


@pytest.mark.full
def test_repairs_have_a_bound_of_their_own_and_outlast_a_kill(project):
    verify = "grep -q good feature.txt && { ! test -e api || grep -q v2 feature.txt || { echo It needs v2; false; }; }"
    adapt = Act(edits={"feature.txt": "good v2\n"}, hold=True)
    project.play({"build-2": adapt, "review-2/*": fail("Untidy."), "build-3": Act(edits={"tidy.txt": "x"})})
    project.start("Task", "--repairs", "1", verify=verify)
    base = project.commit({"api": "v2"})
    controller = project.cli.start("lane", "allow", "one", "--until", "merge")
    project.worker.wait_for("build-2")
    project.cli.kill(controller)
    project.worker.release()
    blocker = project.resume(code=3)["blocker"]
    assert "It needs v2" in project.worker.launches[2].prompt
    assert ("Untidy." in blocker["message"], blocker["next"]) == (True, "inspan lane allow one --repairs 2")
    assert "only widens" in project.allow("--repairs", "0", code=64)

    project.follow(blocker["next"])
    assert project.worker.launched == [name for n in "123" for name in (f"build-{n}", f"review-{n}/1")]
    assert project.git("log", "--format=%s", f"{base}..main") == "Task"
    assert "for      verify: main has moved" in project.cli("lane", "show", "one").out


@pytest.mark.full
def test_a_lane_that_has_lost_twice_merges_before_any_other(project):
    repairs = {f"build-{n}": Act(edits={"README": f"ours {n}\n"}, hold=True) for n in (2, 3)}
    project.play({"build-1": Act(edits={"README": "ours\n"}), **repairs})
    project.start("Task", verify="true")
    project.commit({"README": "theirs\n"})
    controller = project.cli.start("lane", "allow", "one", "--until", "merge")
    project.worker.wait_for("build-2")
    base = project.commit({"README": "theirs again\n"})
    project.worker.release("build-2")
    project.worker.wait_for("build-3")

    project.play(repairs)
    project.start("Another", "--until", "merge", "--detach", id="two")
    assert wait_until(lambda: project.cli.status("two")["locks"])[0]["holder"] == "one"
    project.worker.release()
    project.cli.finish(controller)
    project.cli("wait", "two")
    merges = project.git("log", "--first-parent", "--format=%s", f"{base}..main").splitlines()
    assert merges == ["Merge inspan/two into main", "Task"]


@pytest.mark.full
@pytest.mark.parametrize("way", ["by hand", "by one more repair"])
def test_a_builder_that_cannot_mend_a_conflict_leaves_it_to_a_person(project, way):
    project.play({"build-2": [*[Act(edits={"notes.txt": "x"})] * 3, BUILD]})
    project.start("Task", "--repairs", "1")
    base = project.commit({"feature.txt": "other\n"})
    status = project.allow("--until", "merge", code=3)
    blocker = status["blocker"]
    assert (blocker["kind"], project.tip()) == ("conflict", base) and "markers are left" in blocker["message"]
    if way == "by hand":
        project.follow(quoted_command(blocker), code=1)
        project.commit({"feature.txt": "good\n"}, cwd=status["value"]["worktree"])
    project.follow("inspan resume one" if way == "by hand" else blocker["next"])
    assert (project.path / "feature.txt").read_text() == "good\n"
    assert ("notes.txt" in project.files("main"), len(project.worker.launches)) == (
        (False, 6) if way == "by hand" else (True, 7)
    )


def test_an_adopted_change_is_mended_only_with_fix_and_keeps_its_commits(project):
    theirs = project.commit_on("feature", {"feature.txt": "good\n"})
    base = project.commit({"feature.txt": "other\n"})
    blocker = project.adopt("feature", "--until", "merge", code=3)["blocker"]
    assert (blocker["kind"], project.worker.launched) == ("conflict", ["review-1/1"])
    project.cli("cancel", "one")

    report = project.adopt("feature", "--until", "merge", "--fix", id="two")["value"]
    assert project.git("rev-parse", "main^@").split() == [theirs, base]
    assert project.git("log", "-1", "--format=%s") == "Merge main and resolve the conflicts"
    assert "-other\n+good" in Path(report["revisions"][1]["diff_file"]).read_text()
    assert "drops one side of a merge: feature.txt" in project.worker.launches[-1].prompt
