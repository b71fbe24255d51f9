"""Tasks that depend on each other, conflict and fail, while their controller is killed at random.

`BACKLOG_TASKS=40` gives the full size, and `BACKLOG_SEED` other kills.
"""

import os
import random
import subprocess
import time
from collections import Counter

import pytest
from backlog.night import by_name, states
from support import wait_until

TASKS, SEED = int(os.environ.get("BACKLOG_TASKS", 8)), int(os.environ.get("BACKLOG_SEED", 1))
KINDS = ("line", "line", "port", "port", "plain", "needs", "broken", "needs", "line", "port", "needs", "plain", "plain")

VERIFY = """
! grep -rqs '^<<<<<<<' lists && ! test -e broken || exit 1
for group in ports/*/; do test -z "$(cat "$group"* 2>/dev/null | sort | uniq -d)" || exit 1; done
for needed in $(cat needs/* 2>/dev/null); do test -e "done/$needed" || exit 1; done
"""
# Lines of one list conflict as text. Ports of one group merge cleanly, and then clash.
WORKER = """
echo "$INSPAN_JOB $INSPAN_ATTEMPT" >> {log}
case $INSPAN_JOB in */review-*) echo '{{"verdict": "pass", "findings": []}}'; exit;; esac
task=${{INSPAN_JOB%%/*}}
set -- $(grep -m1 -o 'RECIPE .*' "$INSPAN_PROMPT_FILE")
mkdir -p done lists needs ports/$3
touch done/$task
case $2 in
line) lines=$(cat lists/$3; echo $task); echo "$lines" | grep '^t' | sort -u > lists/$3;;
port) rm -f ports/$3/$task; last=$(cat ports/$3/* | sort -n | tail -1); echo $((last + 1)) > ports/$3/$task;;
needs) echo $4 > needs/$task;;
broken) touch broken;;
esac
rmdir -p lists needs ports/$3 2>/dev/null
echo Done.
"""


@pytest.mark.full
@pytest.mark.timeout(240 + 60 * (TASKS > 8) * TASKS)
def test_the_base_stays_green_and_no_launch_is_repeated(night, project, tmp_path):
    chance, log, expected = random.Random(SEED), tmp_path / "launches", {}
    log.touch()
    project.commit({"verify.sh": VERIFY})
    for number in range(TASKS):
        group, place = divmod(number, len(KINDS))
        name, kind, needed = f"t{number}", KINDS[place], f"t{number - 1}"
        night.add(name, *[f"after: {needed}"] * (kind == "needs"), text=f"Do {name}\n\nRECIPE {kind} {group} {needed}")
        is_held_up = kind == "needs" and expected[needed] != "merged"
        expected[name] = "failed" if kind == "broken" else "skipped" if is_held_up else "merged"
    worker = project.script("worker.sh", WORKER.format(log=log))

    def launches():
        return log.read_text().splitlines()

    def under_kills(budget, code):
        flags = ("--worker", worker, "--until", "merge", "--max-launches", budget, "--json")
        command = night.command(*flags, verify="sh verify.sh")
        for _ in range(TASKS // 3):
            due = len(launches()) + chance.randint(1, 4)
            with (tmp_path / "out").open("ab") as out:
                controller = night.cli.start(*command, stdout=out, stderr=out)
            wait_until(lambda: len(launches()) >= due or controller.poll() is not None)  # noqa: B023
            time.sleep(chance.random() * 1.5)
            if controller.poll() is None:
                night.cli.kill(controller)
        controller = night.cli.start(*command)
        out, err = controller.communicate()
        assert controller.returncode == code, err.decode()
        assert len(launches()) <= budget
        return night.cli.status("night")

    under_kills(TASKS, code=2)
    status = under_kills(5 * TASKS, code=1)

    assert states(by_name(status)) == expected
    assert max(Counter(launches()).values()) == 1 and len(launches()) == status["usage"]["launches"]
    repairs = [
        it["repair"]["kind"]
        for task in by_name(status).values()
        if task["lane"]
        for it in task["lane"]["revisions"]
        if it["repair"]
    ]
    print(f"{len(launches())} launches; repairs: {Counter(repairs)}")
    assert {f"done/{name}" for name in expected if expected[name] == "merged"} <= {*project.files("main")}
    for commit in project.git("reflog", "--format=%H", "main").split()[:-1]:
        (tree := tmp_path / commit).mkdir(exist_ok=True)
        subprocess.run(
            f"git -C {project.path} archive {commit} | tar x && sh verify.sh", shell=True, cwd=tree, check=True
        )
    assert project.git("status", "--short") == ""
