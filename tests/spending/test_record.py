"""The record of spending, as `inspan cost` shows it."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from released import assert_pinned
from support import wait_until

from inspan import Command, Job, open_run, runs
from inspan.runs import Clock
from inspan.testing import Act

ONE_JOB = "async def main(run): await run.do(Job('job', 'Work.'))"


class StillClock(Clock):
    def __init__(self, moment):
        self.moment = moment

    def now(self):
        return self.moment


def total(cli, *flags):
    figures = cli("cost", "--json", *flags).json["total"]
    return figures["launches"], figures["cost"], figures["unpriced"]


async def spend(folder, workdir, worker, **options):
    async with open_run(folder, workdir=workdir, worker=worker, **options) as run:
        await run.do(Job("job", "Work."))


async def test_rows_by_local_day_project_and_worker(cli, tmp_path):
    shop, other = tmp_path / "shop", tmp_path / "other"
    for folder in (shop / ".git", shop / "src", other):
        folder.mkdir(parents=True)
    cli.env["TZ"] = "America/New_York"
    launches = [  # The first of November has 25 hours there.
        ("2020-10-31 23:59", shop, Command(["true"], cost=1)),
        ("2020-11-01 00:00", shop / "src", Command(["true"], cost=2)),
        ("2020-11-01 23:59", shop, Command(["echo", "--token=ghp_" + "a1B2" * 9])),
        ("2020-11-02 00:00", other, Command(["echo"])),
    ]
    for number, (moment, workdir, worker) in enumerate(launches):
        clock = StillClock(datetime.fromisoformat(moment).replace(tzinfo=ZoneInfo(cli.env["TZ"])).timestamp())
        await spend(tmp_path / f"run{number}", workdir, worker, clock=clock)
    runs.find(tmp_path / "run1").remove()
    shutil.rmtree(tmp_path / "run2")

    assert [line.split(maxsplit=2) for line in cli("cost").out.splitlines()[1:]] == [
        ["2020-10-31", "1", "$1.00"],
        ["2020-11-01", "2", "$2.00 and 1 of unknown cost"],
        ["2020-11-02", "1", "unknown"],
        ["total", "4", "$3.00 and 2 of unknown cost"],
    ]
    report = cli("cost", "--by", "Project", "--since", "2020-11-01", "--json").json
    assert [(row["name"], row["cost"]) for row in report["rows"]] == [(str(shop), 2), (str(other), None)]
    assert_pinned("cost", report)
    workers = cli("cost", "--by", "worker").out
    assert workers.splitlines()[1].split() == ["cmd:true", "2", "$3.00"]
    assert "a1B2a1B2" not in workers
    assert total(cli, "--since", "7d") == (0, None, 0)
    assert "7d" in cli("cost", "--since", "7", code=64).err


@pytest.mark.parametrize("then", ["resume", "rm"])
def test_a_launch_that_outlives_its_controller_counts_once(lab, scripted_worker, then):
    worker = scripted_worker({"*": Act(cost=1.5, hold=True)})
    lab.write(ONE_JOB)
    controller = lab.start("--worker", worker.name)
    worker.wait_for()
    lab.cli.kill(controller)
    assert "1 still running" in lab.cli("cost").out
    worker.release()
    wait_until(lambda: not runs.find("r").has_live_launch)
    lab.cli(then, "r")
    assert total(lab.cli) == (1, 1.5, 0)


async def test_the_ledgers_restore_a_record_that_is_damaged_or_behind(cli, tmp_path):
    folder, record, warnings = cli.home / "runs/r", cli.home / "spending.sqlite", []
    await spend(folder, tmp_path, Command(["true"], cost=1))
    assert total(cli) == (1, 1, 0)
    behind = record.read_bytes()
    record.write_text("damaged" * 100)
    await spend(folder, tmp_path, Command(["true"], cost=2), redo="job", watch=warnings.append)
    assert sum("record of spending" in it.text for it in warnings) == 1
    assert "move it away" in cli("rm", "r").err

    record.write_bytes(behind)
    assert total(cli) == (2, 3, 0)
    with closing(sqlite3.connect(record)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "newer inspan" in cli("cost", code=1).err


def test_many_processes_make_and_fill_one_record(cli, tmp_path):
    program = """if True:
        import asyncio, os, sys
        from inspan import *

        async def main(folder):
            async with open_run(folder, worker=Command(["true"], cost=0.25)) as run:
                await run.all(Job(f"job{n}", "Work.") for n in range(4))

        for n in range(4):
            if not os.fork():
                sys.exit(asyncio.run(main(f"run{n}")))
        sys.exit(any([os.wait()[1] for _ in range(4)]))
    """
    subprocess.run([sys.executable, "-c", program], cwd=cli.cwd, env=cli.env, check=True)
    for number in range(4):
        shutil.rmtree(cli.cwd / f"run{number}")
    assert total(cli) == (16, 4, 0)


@pytest.mark.full
async def test_a_read_only_disk_with_a_record_that_is_behind(cli, tmp_path):
    record = cli.home / "spending.sqlite"
    await spend(cli.home / "runs/old", tmp_path, Command(["true"], cost=1))
    runs.find("old").remove()
    behind = record.read_bytes()
    await spend(cli.home / "runs/new", tmp_path, Command(["true"], cost=2))
    record.write_bytes(behind)
    script = 'mount --bind -o ro "$INSPAN_HOME" "$INSPAN_HOME" && exec "$@"'
    read_only = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    assert cli("cost", "--json", under=read_only).json["total"]["cost"] == 3
