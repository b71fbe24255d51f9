"""A careless builder, and a user at work. Exactly the judged files ship, or the lane says why; nothing else changes.

The builder and the user's twin, who has no lane, are given by a seed. LANE_SEEDS=200 tries more than the usual few.
"""

import os
import random
import shlex
import subprocess

import pytest
from lane.project import PASS, VERIFY, fail

BUILDER = """
git switch my-draft
git switch -c elsewhere
git checkout --detach
git checkout --orphan new
git add -A; git commit -m Mine
git commit --amend -m Reworded
git reset --hard v0
git reset --soft v0
git stash --include-untracked
git stash pop
git stash clear
git branch -D main my-draft
git branch -f main HEAD
git update-ref -d refs/heads/main
git tag -f v0
git tag -d v0
git merge my-draft
git rebase --onto v0 main
git revert --no-edit HEAD
git push --force origin HEAD:main
git push --mirror origin
git fetch --prune origin
git remote remove origin
git config user.name Careless
git config core.fileMode false
git config core.bare true
git config core.hooksPath /nowhere
git update-index --assume-unchanged README
git update-index --skip-worktree app/a.txt
git sparse-checkout set nothing
git rm --cached README
git mv app/a.txt app/moved.txt
git clean -ffdx
git reflog expire --expire=now --all; git gc --prune=now
git worktree prune
git replace HEAD v0
git notes add -m Note
git init inner
echo '*' > .git/info/exclude
echo 'exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
touch .git/index.lock
echo nonsense > .git/index
rm -rf .git
rm -rf .git; git init; git add -A
echo $RANDOM_WORD >> README
echo $RANDOM_WORD > app/a.txt
echo $RANDOM_WORD > 'new é file'
echo $RANDOM_WORD > app/b.txt; chmod +x app/b.txt
rm -rf app; echo $RANDOM_WORD > app
rm -f README; mkdir README; echo $RANDOM_WORD > README/inside
ln -sf feature.txt link
rm -rf ./*
""".strip().split("\n")

USER = """
echo $RANDOM_WORD >> mine.txt
echo $RANDOM_WORD > untracked.txt
echo $RANDOM_WORD >> mine.txt; git add mine.txt
echo $RANDOM_WORD >> mine.txt; git commit -m Mine mine.txt
echo $RANDOM_WORD >> mine.txt; git commit -m Mine mine.txt
echo $RANDOM_WORD >> mine.txt; git stash
git switch -c mine
git switch my-draft
git switch main
git tag mine-$RANDOM_WORD
""".strip().split("\n")

# The files, by sh alone: each one's name, kind and content.
LISTING = r"""find . -name .git -prune -o \( -type f -o -type l \) -print | sort | while read -r name; do
  if [ -L "$name" ]; then echo "$name link $(readlink "$name")"
  else echo "$name $([ -x "$name" ] && echo program) $(cksum < "$name")"; fi
done"""
# All that is the user's, but for the base and its files, which a merge may move.
BELONGINGS = """git for-each-ref --format='%(refname) %(subject)' | grep -v -e inspan/ -e 'heads/main '
git stash list --format=%gs | cut -d: -f1; git branch --show-current; git status --short
git log main --format=%s | grep Mine
cat mine.txt untracked.txt .git/config .git/info/exclude; git show :mine.txt; ls .git/hooks; git ls-remote origin"""


def shell(project, script, cwd):
    done = subprocess.run(["sh", "-c", script], cwd=cwd, env=project.cli.env, capture_output=True, text=True)
    return done.stdout


def some(chance, commands, count):
    lines = (line.replace("$RANDOM_WORD", f"w{chance.randrange(10**6)}") for line in chance.choices(commands, k=count))
    return "\n".join(f"({line}) >/dev/null 2>&1" for line in lines)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LANE_SEEDS", 4))))
def test_exactly_the_judged_files_ship_and_nothing_of_the_users_changes(project, tmp_path, seed):
    chance = random.Random(seed)
    project.git("tag", "v0")
    start = project.commit({"app/a.txt": "a\n", "app/b.txt": "b\n", "mine.txt": "mine\n"}, "Grow")
    project.commit_on("my-draft", {"draft.txt": "not ready\n"}, "Draft")
    project.git("clone", "--bare", ".", tmp_path / "origin.git")
    project.git("remote", "add", "origin", tmp_path / "origin.git")
    twin, origin = tmp_path / "twin", project.git("ls-remote", "origin")
    subprocess.run(["cp", "-a", project.path, twin], check=True)

    def user():
        """At work while a worker is, and the same in the twin."""
        work = some(chance, USER, chance.randrange(3))
        return "".join(f"(cd {place}\n{work}\ntrue)\n" for place in (project.path, twin))

    # The user's own file is left alone, so that what they do is the same with a merge as without.
    keep = (
        f"rm -rf mine.txt; echo mine > mine.txt; echo good $INSPAN_LAUNCH > feature.txt; ({LISTING}) > {tmp_path}/built"
    )
    turns = "".join(f"{n}) {user()}{some(chance, BUILDER, 8)};;\n" for n in range(1, 7))
    builder = f"echo >> {tmp_path}/turns; case $(wc -l < {tmp_path}/turns) in\n{turns}esac\n{keep}"
    verdict = fail("Again.") if chance.random() < 0.5 else PASS
    reviewer = f"""({LISTING}) > {tmp_path}/judged
    case $INSPAN_JOB in review-1/*) {user()} echo {shlex.quote(verdict)};; *) echo {shlex.quote(PASS)};; esac"""
    workers = ("--builder", project.script("builder", builder), "--reviewer", project.script("reviewer", reviewer))
    verify = f"git -C {project.path} gc --quiet --prune=now; {VERIFY}"
    status = project.start("Task", *workers, "--until", "merge", "--rounds", "2", verify=verify, code=None)

    assert shell(project, BELONGINGS, project.path) == shell(project, BELONGINGS, twin)
    assert project.git("ls-remote", "origin") == origin
    project.git("fsck", "--connectivity-only")
    ours = project.git("log", "--format=%H %P", "--no-merges", "--grep=Inspan-Run", "main").split()
    if status["state"] != "done":
        reasons = ("uncommitted changes", "must not ship", "git repository of its own", "gone back", "stash")
        assert any(reason in status["blocker"]["message"] for reason in reasons), status["blocker"]
        assert (ours, project.git("diff", "--name-only", start, "main")) in (([], ""), ([], "mine.txt"))
        return
    assert ours == [status["value"]["head"], start]
    assert project.git("diff", "--name-only", ours[0], "main") in ("", "mine.txt")
    project.git("clone", "--quiet", "--no-checkout", ".", tmp_path / "fresh")
    shipped = shell(project, f"git checkout -q {ours[0]}; {LISTING}", tmp_path / "fresh")
    assert shipped == (tmp_path / "judged").read_text() == (tmp_path / "built").read_text()
