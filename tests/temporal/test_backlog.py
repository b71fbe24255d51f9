"""A backlog with conflicts, through the loss of its controller and of a host. TASKS=24 runs it at full size."""

import os
import subprocess

import pytest
from backlog.night import by_name, states
from lane.project import PASS, Project
from support import PATIENCE
from temporal.helpers import launches

pytestmark = pytest.mark.full

TASKS = [f"t{number:02}" for number in range(int(os.environ.get("TASKS", "3")))]
BUILDER = """
task=${INSPAN_JOB%%/*}
until [ -e "$NOTES/go" ]; do sleep 0.1; done
{ grep -x 't[0-9]*' list.txt; echo $task; } | sort -u > sorted && mv sorted list.txt
echo $task > $task.txt
"""
"""All write one file, so tasks that begin at the same commit conflict."""


def test_it_ends_as_on_one_machine_and_only_the_lost_hosts_launches_repeat(cli, site):
    project, tasks = Project(cli, None), site.folder / "tasks"
    project.commit({"list.txt": ""})
    tasks.mkdir()
    site.share_nothing()
    for name in TASKS:
        (tasks / f"{name}.md").write_text(f"Add {name}\n")
    hosts = {host.name: host for host in site.hosts("a", "b", flags=["--slots", 2])}
    builder = project.script("build.sh", site.noted(BUILDER))
    reviewer = project.script("review.sh", site.noted(f"echo '{PASS}'"))
    words = ["backlog", tasks, *site.flags, "--lost-after", 15, "--until", "merge", "--repairs", len(TASKS), "--json"]
    words += ["--verify", "sort -cu list.txt", "--worker", reviewer, "--builder", builder, "-j", 3]

    controller = cli.start(*words, stderr=subprocess.DEVNULL)
    first = site.starts(3)
    controller.kill()
    controller.wait()
    hosts["a"].close()
    site.release()
    assert cli.start(*words, stdout=None, stderr=None).wait(PATIENCE * len(TASKS)) == 0
    ended = cli("status", "r", "--json").json

    assert states(by_name(ended)) == dict.fromkeys(TASKS, "merged")
    assert project.git("show", "main:list.txt").split() == TASKS
    assert project.git("diff", "--name-only", "--diff-filter=A", project.first, "main").split() == [
        "list.txt",
        *(f"{name}.txt" for name in TASKS),
    ]
    made = launches(ended)
    lost = {it.launch for it in first if it.host == "a"}
    assert lost
    assert {it["id"]: it["outcome"] for it in made if it["outcome"] != "accepted"} == dict.fromkeys(lost, "lost")
    jobs = [it.job for it in site.starts() if it.launch not in lost]
    assert len(jobs) == len(set(jobs))
    assert any(job.endswith("build-2") for job in jobs)
