"""Which requests the server takes, and which files it hands out."""

import html
import os
import re
import shutil
import signal
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import parse_qsl
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from released import assert_pinned
from support import ROOT, wait_until
from web.serving import ONE_JOB, Site, ask, shell_worker, write_flow

from inspan import runs
from inspan.memory import Store
from inspan.web.server import ROUTES

YES = {"0": "0"}


def one_launch(cli, script="echo hello"):
    cli("run", write_flow(cli, ONE_JOB), "--id", "r", "--worker", shell_worker(cli, script))
    launch = cli.status("r")["jobs"][0]["launches"][0]
    return f"/runs/r/launches/{launch['id']}", Path(launch["dir"])


def test_each_address_in_the_manual_is_served():
    shown = re.findall(r"^\| `(/\S*)` \|", (ROOT / "docs/page.md").read_text(), re.MULTILINE)
    served = {route.path for route in ROUTES if "GET" in getattr(route, "methods", ())}
    assert shown and {path.replace("RUN", "{run}").replace("LAUNCH", "{launch}") for path in shown} <= served


def test_only_a_request_with_the_token_from_the_page_itself_is_taken(cli, site):
    seen = {"name": "ship", "digest": ask(cli)["digest"]}
    strangers = [
        {"token": None},
        {"token": ""},
        {"token": site.token[:-1]},
        {"token": "é"},
        {"headers": {"Origin": "http://example.com"}},
        {"headers": {"Origin": f"http://127.0.0.1:{site.port + 1}"}},
        {"headers": {"Origin": "null"}},
        {"headers": {"Host": "example.com", "Origin": "http://example.com"}},
        {"headers": {"Host": "localhost.example.com", "Origin": "http://localhost.example.com"}},
    ]
    for stranger in strangers:
        replies = [site.get(path, **stranger) for path in ("/", "/runs/r", "/runs/r/report", "/static/page.js")]
        for reply in (*replies, site.post("/runs/r/answer", YES, **seen, **stranger)):
            assert reply.status == 403, stranger
            assert "Ship it?" not in reply.text and site.token not in reply.text
    for path in ("/runs/r/answer", "/runs/r/resume", "/runs/r/cancel", "/memory/keep", "/memory/edit", "/memory/skip"):
        assert site.get(path, **seen).status == 405
    assert site.post("/runs/r/answer", YES, name="ship").status == 409
    assert site.post("/runs/r/answer", headers={"Content-Length": str(2**30)}, **seen).status == 413
    assert len(cli.status("r")["decisions"]) == 1

    assert site.post("/runs/r/answer", YES, **seen).status == 303
    wait_until(lambda: cli.status("r")["value"] is True)


def test_it_listens_on_loopback_under_a_strict_policy_and_stops_on_ctrl_c(cli, site):
    listening = [each.laddr for each in psutil.Process(site.process.pid).net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", site.port)]
    headers = site.get("/").headers
    assert "default-src 'none'; script-src 'self'; style-src 'self'" in headers["content-security-policy"]
    assert "set-cookie" not in headers
    assert "choose another --port" in cli("ui", "--no-open", "--port", site.port, code=64).err
    assert "absent is not a folder" in cli("ui", "--no-open", "--store", "absent", code=64).err
    site.process.send_signal(signal.SIGINT)
    cli.finish(site.process, code=130)


def test_the_browser_is_led_to_the_printed_address_by_one_that_works_once(cli, tmp_path):
    (program := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/draft; mv {tmp_path}/draft opened')
    program.chmod(0o755)
    address = cli.start("ui", env={"BROWSER": str(program)}).stdout.readline()
    wait_until((cli.cwd / "opened").exists)
    opened = (cli.cwd / "opened").read_text().strip()
    assert address.decode().strip().partition("token=")[2] not in opened
    browser = build_opener(ProxyHandler({}))
    with browser.open(opened) as page:
        assert page.url == address.decode().strip()
    with pytest.raises(HTTPError, match="403") as refusal:
        browser.open(opened)
    refusal.value.close()


def test_no_address_reaches_a_file_outside_a_run(cli, site, tmp_path):
    path, folder = one_launch(cli, 'echo mine > "$INSPAN_OUT/a.svg"')
    (outside := tmp_path / "outside").mkdir()
    (private := outside / "private.txt").write_text("PRIVATE")
    for name in ("out/link", "stdout", "stderr", "prompt.md"):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(private)
    (folder / "in").rmdir()
    (folder / "in").symlink_to(outside)
    os.mkfifo(folder / "out/pipe")
    shutil.copytree(cli.home / "runs/r", cli.cwd / "copy", ignore=shutil.ignore_patterns("launches"))

    own = site.get(f"{path}/file", file="out/a.svg")
    assert (own.text, own.headers.get_content_type()) == ("mine\n", "text/plain")
    assert "sandbox" in own.headers["content-security-policy"]
    names = [
        private,
        os.path.relpath(private, folder),
        "out/link",
        "in/private.txt",
        "out/pipe",
        "out",
        "\0",
        "x" * 999,
    ]
    for name in (*names, "../../ledger.sqlite"):
        assert site.get(f"{path}/file", file=name).status == 404, name
    for name in (private, "ledger.sqlite"):
        assert site.get("/runs/r/file", file=name).status == 404
    for address in ("/runs/copy", "/runs/%2e%2e", "/runs/%00", "/runs/r/launches/%2e%2e", "/static/%2e%2e/guard.py"):
        assert site.get(address).status == 404, address
    pages = [site.get(path, tab=tab) for tab in ("conversation", "prompt", "inputs", "outputs", "changes")]
    for reply in (*pages, site.get(path, stream="stderr"), site.get("/runs/r/report")):
        assert reply.status == 200 and "PRIVATE" not in reply.text


def test_a_page_that_a_worker_started_answers_and_keeps_nothing(cli):
    digest = ask(cli)["digest"]
    inbox = Store(cli.cwd).inbox
    inbox.stage("fact", "Fact", "A fact.", session="s")
    site = Site(cli, env={"INSPAN_LAUNCH": "abc"})

    answer = site.post("/runs/r/answer", YES, name="ship", digest=digest)
    keep = site.post("/memory/keep", key="fact", digest=inbox.candidates()[0].digest)
    for reply in (answer, keep):
        assert reply.status == 409 and "inside a launch" in reply.text
    assert len(cli.status("r")["decisions"]) == 1 and inbox.keys() == ["fact"]


def test_a_long_log_is_read_in_pages_that_miss_no_line(cli, site):
    path, folder = one_launch(cli, "seq 100000")
    lines, query = [], {"at": 0}
    while query:
        text = site.get(path, **query).text
        assert len(text) < 200_000
        lines += re.search(r'class="said">([^<]*)', text)[1].split("\n")
        later = re.search(r'href="\?([^"]*)">Later', text)
        query = later and dict(parse_qsl(html.unescape(later[1])))
    assert lines == [str(number) for number in range(1, 100_001)]

    with (folder / "stdout").open("ab") as log:
        log.write((b"x" * 99 + b"\n") * 10**6 + b"the last line\n")
    latest = site.get(path).text
    assert "the last line" in latest and "of 100.6 MB" in latest and len(latest) < 200_000


def test_many_jobs_are_shown_in_pages(cli, site):
    flow = "async def main(run):\n    await run.all(Job(f'job-{n}', 'Work.') for n in range(250))"
    cli("run", write_flow(cli, flow), "--id", "r", "--worker", "cmd:true", "--max-launches", 3, code=2)

    def names(**query):
        return re.findall(r">(job-\d+)<", site.get("/runs/r", **query).text)

    assert names() + names(page=2) + names(page=3) == [f"job-{n}" for n in range(250)]
    assert names(page=99) == names(page=3) and names(page="²") == names()
    assert names(state="accepted") == ["job-0", "job-1", "job-2"]
    for limit in ("nan", "-1", "lots"):
        assert site.post("/runs/r/resume", {"cost": limit}).status == 409


def test_a_launch_with_no_process_is_not_called_running(cli, site):
    def bars():
        return re.findall(r'aria-label="Attempt 1: (\w+)', site.get("/runs/r").text)

    flow = write_flow(cli, "async def main(run): await run.all(Job(name, '') for name in 'ab')")
    worker = shell_worker(cli, "touch $INSPAN_JOB; until [ -e end-$INSPAN_JOB ]; do sleep 0.05; done")
    controller = cli.start("run", flow, "--id", "r", "--worker", worker)
    wait_until(lambda: (cli.cwd / "a").exists() and (cli.cwd / "b").exists())
    cli.kill(controller)
    assert bars() == ["running", "running"]
    (cli.cwd / "end-a").touch()
    wait_until(lambda: bars() == ["unsettled", "running"])
    (cli.cwd / "end-b").touch()
    wait_until(lambda: "running" not in site.get("/runs/r").text)


def test_a_run_goes_on_with_its_own_variables_when_resumed_and_answered(cli, site):
    flow = """
        async def main(run):
            first = await run.do(Job("first", ""))
            await run.decide("go", "Go?")
            return first.text + (await run.do(Job("second", ""))).text
    """
    flags = ("--id", "r", "--worker", "cmd:printenv DEPLOY_TARGET", "--max-launches=0")
    cli("run", write_flow(cli, flow), *flags, env={"DEPLOY_TARGET": "staging"}, code=2)
    run = runs.find("r")
    assert site.post("/runs/r/resume", {"launches": 2}).status == 303
    (decision,) = wait_until(lambda: not run.has_controller and run.summary()["decisions"])
    assert site.post("/runs/r/answer", {"0": "0"}, name="go", digest=decision["digest"]).status == 303
    wait_until(lambda: run.summary()["state"] not in ("running", "waiting"))
    assert run.value().split() == ["staging", "staging"]


def test_a_report_goes_where_it_is_told_or_says_why_not(cli):
    one_launch(cli)
    written = cli("report", cli.home / "runs/r", "-o", "a.html", "--json").json
    assert written == {"id": "r", "path": str(cli.cwd / "a.html")}
    assert_pinned("report", written)
    assert "hello" in (cli.cwd / "a.html").read_text()
    assert "cannot write" in cli("report", "r", "-o", "absent/a.html", code=64).err
    cli("report", "r", "-o", "a.html")
    (cli.cwd / "r.html").write_text(mine := "<!doctype html><title>Mine</title>")
    for flags in ([], ["-o", "r.html"]):
        assert "exists and is not" in cli("report", "r", *flags, code=64).err
    assert (cli.cwd / "r.html").read_text() == mine


def test_a_report_is_masked_and_private(cli):
    cli.env["SHOP_TOKEN"] = "plain-to-look-at"
    one_launch(cli, f"echo $SHOP_TOKEN ghp_{'aB3' * 12} | tee $INSPAN_OUT/said.txt")
    cli("report", "r")
    page = (cli.cwd / "r.html").read_text()
    assert "said.txt" in page and "[REDACTED] [REDACTED]" in page
    assert "plain-to-look-at" not in page and "aB3aB3" not in page
    assert (cli.cwd / "r.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("command", "module"), [(["ui"], "uvicorn"), (["report", "r"], "jinja2")])
def test_a_missing_extra_names_its_install_command(cli, tmp_path, command, module):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")
    env = {"PYTHONPATH": f"{tmp_path}:{cli.env.get('PYTHONPATH', '')}"}
    assert "pip install 'inspan[web]'" in cli(*command, env=env, code=64).err
    assert "Example" in cli(command[0], "--help", env=env).out


def test_a_long_message_is_not_read_through_a_link(cli, site, tmp_path):
    one_launch(cli, "seq 30000")
    cli("resume", "r", "--redo", "work")
    launch = cli.status("r")["jobs"][0]["launches"][1]
    (private := tmp_path / "private.txt").write_text("PRIVATE")
    (message := Path(launch["dir"], "stdout")).unlink()
    message.symlink_to(private)
    reply = site.get(f"/runs/r/launches/{launch['id']}", tab="changes")
    assert reply.status == 200 and "PRIVATE" not in reply.text
