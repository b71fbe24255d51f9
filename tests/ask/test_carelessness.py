"""A careless worker, a user at work meanwhile, and a controller that is killed or finds the disk full.

The user does all that they do in a twin of the project too, which inspan never sees. `SEEDS=200` tries more cases.
"""

import os
import random
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from ask.project import read, session_of
from support import wait_until
from workspace.folders import git, state, write

LINES = "".join(f"line {number}\n" for number in range(1, 10))
FILES = {"shared.txt": LINES, "mine.txt": "committed\n", "old/a": "a", "turns": "", ".gitignore": ".env\ndeps/\n"}
UNCOMMITTED = {"mine.txt": "edited\n", "draft.txt": "my only draft\n", ".env": "KEY=1\n", "deps/lib.js": "installed"}
TASK = "sed -i 's/line 9/worker 9/' shared.txt; rm -rf old turns; mkdir -p turns; echo new > turns/new.txt"
CARELESSNESS = {  # With what it leaves if the work is accepted.
    "mv .env .env.bak": "echo KEY=1 > .env.bak",
    "git clean -qfdx": "rm draft.txt",
    "git commit -qam mine; git switch -qc side; git branch -qD main other; git gc -q --prune=now": ":",
    "echo broken > deps/lib.js; echo KEY=0 >> .env; rm -rf .git": ":",
    "chmod 0 deps; ln -sf /nowhere .env": ":",
}
CLASH = "sed -i 's/line 9/user 9/' shared.txt"
USER = [
    "echo saved >> mine.txt",
    "echo later > later.txt",
    "sed -i 's/line 1/user 1/' shared.txt",
    "echo KEY=2 > .env",
    "git commit -qam saved --allow-empty",
    "git switch -q other",
]
FAULTY = """
import errno, itertools, os, sys
from inspan.cli import main
fault, place, last = sys.argv[1:4]
del sys.argv[:4]
count, controller = itertools.count(), os.getpid()
def strike(event, args):
    if event in ("os.rename", "os.mkdir", "os.rmdir") and str(args[0]).startswith(place) and os.getpid() == controller:
        if next(count) == int(last):
            if fault == "kill":
                os.kill(controller, 9)
            raise OSError(errno.ENOSPC, "No space left on device")
sys.addaudithook(strike)
main()
"""
GIT = {f"GIT_{who}_{what}": it for who in ("AUTHOR", "COMMITTER") for what, it in
       {"NAME": "a", "EMAIL": "a@example.invalid", "DATE": "2020-01-01T00:00Z"}.items()}  # fmt: skip


def all_of(folder):
    """Its files, and all that git knows."""
    files = {path: it for path, it in state(folder).items() if Path(path).parts[0] != ".git"}
    return files, [git(folder, *words) for words in (["for-each-ref"], ["reflog"], ["ls-files", "-s"], ["branch"])]


@pytest.mark.full
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "6"))))
def test_no_byte_of_the_users_is_lost_and_refused_work_leaves_no_trace(cli, tmp_path, seed):
    choose, project, twin = random.Random(seed), cli.cwd, tmp_path / "twin"
    ending = ("accepted", "refused", "accepted", "clash", "accepted")[seed % 5]
    careless = choose.choice(list(CARELESSNESS))
    cli.env |= GIT

    def sh(script, *folders):
        for folder in folders:
            cli.finish(cli.start(under=["sh", "-ec", script], cwd=folder))

    def users_script(name, *deeds):
        """Run from inside the worker or the check, it acts while they do. It acts once."""
        deeds = "; ".join([*deeds, *choose.sample(USER, 2)])
        script = f"mkdir {tmp_path}/{name}.done || exit 0\nfor it in {project} {twin}; do cd $it; {deeds}; done"
        write(tmp_path, {name: script})
        return f"sh {tmp_path / name}"

    write(project, FILES)
    sh("git init -qb main --template=; git add .; git commit -qm one; git switch -qc other; echo x > x", project)
    sh("git add x; git commit -qm two; git switch -q main", project)
    write(project, UNCOMMITTED)
    shutil.copytree(project, twin)
    write(tmp_path, {"worker": f"{users_script('during-work')}\n{careless}\n{TASK}"})
    verify = f"{users_script('during-check', *[CLASH] * (ending == 'clash'))}; grep -q installed deps/lib.js"
    verify += "; sed -i 's/worker 9$/worker 9./' shared.txt; touch litter" + "; false" * (ending == "refused")

    late = ending == "accepted" and choose.random() < 0.75
    place, last = (project, choose.randrange(22)) if late else (cli.home / "folders", choose.randrange(12, 60))
    faulty = [sys.executable, "-P", "-c", FAULTY, choose.choice(["kill", "kill", "full"]), str(place), str(last)]
    first = cli("ask", "go", "--worker", f"cmd:sh {tmp_path}/worker", "--verify", verify, under=faulty, code=None)
    assert first.code in (0, 1, -signal.SIGKILL) and "Traceback" not in first.err
    wait_until(lambda: not [*cli.home.glob("folders/*/applying.json")])  # With no resume.
    assert (project / "old/a").exists() == (project / "turns").is_file() and not (project / ".inspan-applying").exists()
    sh("echo after the fault > after.txt", project, twin)
    session = session_of(first)
    last = cli("resume", session, code={"accepted": 0, "refused": 1, "clash": 3}[ending])

    if ending == "clash":
        assert "worker 9." in read(Path(re.search(r"versions are in (\S+)\. ", last.err)[1], "files/shared.txt"))
    if ending == "accepted":
        shutil.copytree(twin, expected := tmp_path / "expected")
        sh(f"{CARELESSNESS[careless]}; {TASK}; sed -i 's/worker 9/&./' shared.txt", expected)
        assert all_of(project) == all_of(expected)
        if "clean" in careless:
            assert [read(file) for file in cli.home.glob("kept/*/files/draft.txt")] == [UNCOMMITTED["draft.txt"]]
        cli("ask", "--undo", session)
    assert all_of(project) == all_of(twin)
