"""The morning: `status` for all runs, `wait`, and the recipes for `--notify`."""

import json
import re
import sqlite3
import threading
import time
import tomllib
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from released import thaw
from support import ROOT, wait_until

FLOW = """
from inspan import BadCall, Command, Fail, Job

async def main(run, end: str):
    worker = Command(["sh", "-c", "test $INSPAN_JOB = good"], cost=0.25)
    await run.all([Job(name, "Go.", worker=worker, retries=0) for name in ("good", "bad")], keep_going=True)
    if end == "gate":
        await run.exec("touch at-gate; until test -e gate; do sleep 0.05; done; rm gate at-gate")
    if end in ("ask", "gate"):
        await run.decide("ship it", "Ship?")
    elif end == "refuse":
        raise BadCall("no such thing")
    elif end != "well":
        raise Fail(end, next="make mend")
"""


@pytest.fixture
def flow(cli):
    (path := cli.cwd / "flow.py").write_text(FLOW)
    return path


@pytest.mark.full
def test_status_leads_with_each_need_whole_and_can_be_narrowed(cli, flow, tmp_path):
    reason = "\x1b[2J" + "long " * 100 + "\nits last line"
    for folder in (cli.cwd / ".git", cli.cwd / "src", tmp_path / "project-2"):
        folder.mkdir()
    cli("run", flow, "end=well", "--id", "fine")
    cli("run", flow, f"end={reason}", "--id", "old", code=1)
    cli("run", flow, "end=ask", "--id", "other", cwd=tmp_path / "project-2", code=3)
    with closing(sqlite3.connect(cli.home / "runs/old/ledger.sqlite")) as ledger, ledger:
        a_day_ago = time.time() - 86400
        ledger.execute("UPDATE meta SET value = json_set(value, '$.time', ?) WHERE key = 'ending'", (a_day_ago,))

    needs, table = cli("status").out.split("RUN  ")
    assert needs.startswith("Needs you") and "fine" not in needs and "\x1b" not in needs + table
    assert f"{'long ' * 100}\n      its last line\n    next: make mend" in needs
    assert "Ship?\n    next: inspan answer other 'ship it' yes" in needs
    assert re.search(
        r"^fine +done +\S+( \d+s)? +\$0\.50 +project +flow.py:main end=well +1 of 2 jobs failed$", table, re.M
    )
    assert re.search(r"^Total: 3 runs \(.*\); 6 launches, \$1\.50$", table, re.M)

    def listed(*flags):
        return [run["id"] for run in cli("status", "--json", *flags, cwd=cli.cwd / "src").json["runs"]]

    assert (listed("--here"), listed("--since", "12h")) == (["old", "fine"], ["other", "fine"])
    narrowed = cli("status", "--here", "--since", "12h").out
    assert narrowed.startswith("RUN") and "Total: 1 run " in narrowed and "1 older run needs you" in narrowed
    assert "is not a time" in cli("status", "--since", "yesterday", code=64).err


def test_each_shipped_workflow_gives_a_title_and_a_result_even_for_a_released_run(cli):
    places = {"state": cli.home, "project": cli.cwd, "repo": cli.cwd, "host": "elsewhere:"}
    for package, part, name in (("ask", "", ""), ("audit", "", ""), ("lane", "runs", ""), ("memory", "run", "distill")):
        thaw(ROOT / "tests" / package / "released/0.1" / part, cli.home / "runs" / name, places)
    listed = {run["title"]: run["result"] for run in cli("status", "--here", "--json").json["runs"]}
    assert listed["Edit a.txt."] == "interrupted; 1 file changed"
    assert listed["Add the feature"] == "stopped at approve"
    assert next(listed[title] for title in listed if title.startswith("Audit of")).startswith("2 findings, 1 repaired")
    assert "Distil one.jsonl" in listed


@pytest.mark.full
def test_wait_blocks_until_a_run_stops_and_exits_as_it_did(cli, flow):
    for id, flags in {"well": (), "badly": (), "refuse": (), "spent": ("--max-launches", "1")}.items():
        code = cli("run", flow, f"end={id}", "--id", id, *flags, code=None).code
        assert cli("wait", id, code=None).code == code == {"well": 0, "badly": 1, "refuse": 64, "spent": 2}[id]

    controller = cli.start("run", flow, "end=gate", "--id", "r")
    wait_until((cli.cwd / "at-gate").exists)
    waiting = cli.start("wait", "r")
    cli.kill(controller)
    assert "next: inspan resume r" in cli.finish(waiting, code=3).out
    cli("resume", "r", "--detach")
    waiting = cli.start("wait", "r", "--json")
    cli("cancel", "r")
    assert cli.finish(waiting, code=130).json["state"] == "cancelled"


@pytest.mark.full
def test_the_notify_recipes_pass_text_on_as_text(cli, flow, tmp_path):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    page, posts, token = (ROOT / "docs/status.md").read_text(), [], "ghp_" + "a1B2" * 9
    desktop, webhook = (tomllib.loads(it)["notify"] for it in re.findall(r"```toml\n(.*?)```", page, re.S))
    (notifier := tmp_path / "notify-send").write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/shown')
    notifier.chmod(0o755)
    words = '<!channel> $(touch ran) "&\\'
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        env = {"PATH": f"{tmp_path}:{cli.env['PATH']}", "WEBHOOK_URL": f"http://127.0.0.1:{server.server_port}"}
        cli("run", flow, f"end={words}\t{token}\nmore", "--id=r", f"--notify={desktop}\n{webhook}", env=env, code=1)
    said = f"{words} [REDACTED]"
    line = f"r is failed: flow.py:main end={said}; 1 of 2 jobs failed; $0.50; needs you: {said}"
    assert (tmp_path / "shown").read_text().splitlines() == ["--app-name=inspan", "--", line]
    assert posts == [{"mrkdwn": False, "text": line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")}]
    assert not (cli.cwd / "ran").exists()
