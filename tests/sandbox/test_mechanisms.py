"""What the sandbox holds and what it leaves as it was, shown with shell scripts as workers."""

import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from sandbox.scene import MECHANISMS, USERS, USUAL, Scene, write
from sandbox.test_logins import run_as
from support import wait_until

from inspan.launch.sandbox.orders import orders_in
from inspan.launch.sandbox.proxy import Proxy

FLOW = """
import os
from inspan import Command, Job, JobFailed

async def main(run):
    worker = Command(os.environ.get("PROGRAM", "sh work.sh").split())
    try:
        return (await run.do(Job("j", "Go.", worker=worker, retries=0, **eval(os.environ.get("JOB", "{}"))))).text
    except JobFailed as failure:
        return failure.outcome
"""
# As a kernel with no Landlock does, this fails the call that asks for its version.
WITHOUT_LANDLOCK = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""
each_mechanism, each_but_the_slowest = (
    pytest.mark.parametrize("mechanism", [pytest.param(it, marks=pytest.mark.full) for it in names])
    for names in (MECHANISMS, USUAL)
)


def start(cli, script, *flags, mechanism=None, under=(), **env):
    write(cli.cwd / "flow.py", FLOW)
    write(cli.cwd / "work.sh", script)
    flags = ("--id", "r", "--json", "--no-wait", *(flags or ["--sandbox"]))
    return cli.start("run", "flow.py", *flags, env=MECHANISMS.get(mechanism, {}) | env, under=under)


def run(cli, *args, code=0, **options):
    return cli.finish(start(cli, *args, **options), code=code)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"served {self.path}".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.2", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.2:{http.server_port}"
        http.shutdown()


def test_this_machines_mechanism_holds_what_doctor_says(cli):
    mechanism = cli("doctor", "--json", "--worker", "claude").json["sandbox"]["mechanism"]
    with Scene(cli) as scene:
        run(cli, "sh try.sh")
        scene.check(mechanism)


def test_all_that_is_ruled_out_succeeds_with_no_sandbox(cli):
    with Scene(cli) as scene:
        run(cli, "sh try.sh", "--no-sandbox")
        scene.check(None)


@each_but_the_slowest
def test_a_read_job_writes_nothing(cli, mechanism):
    script = "touch new; echo more >> flow.py; rm work.sh; cat flow.py"
    assert run(cli, script, mechanism=mechanism, JOB="{'access': 'read'}").json["value"] == FLOW
    assert {path.name for path in cli.cwd.iterdir()} - {"__pycache__"} == {"flow.py", "work.sh"}


@each_mechanism
def test_a_stopped_worker_has_its_grace_and_nothing_outlives_it(cli, mechanism):
    script = """
        setsid sh -c 'trap "" TERM; touch ready; exec sleep 600' &
        trap 'sleep 0.3; touch tidied; exit' TERM
        sleep 600 & wait
    """
    controller = start(cli, script, mechanism=mechanism, under=USERS["unprivileged"])
    wait_until((cli.cwd / "ready").exists)
    cli("cancel", "r")
    cli.finish(controller, code=None)
    assert (cli.cwd / "tidied").exists()
    wait_until(lambda: not cli.leftovers())


@pytest.mark.full
@pytest.mark.parametrize("mechanism", ["bubblewrap", "Landlock"])  # On Linux, srt's /proc has others' process ids.
def test_a_silent_worker_stalls_and_knows_that_it_is_inside_a_launch(cli, mechanism):
    ask = "import inspan; print(inspan.inside_launch())"
    script = f"env -u INSPAN_LAUNCH python -c '{ask}' > inside"
    assert run(cli, script, mechanism=mechanism).json["value"] == ""
    assert (cli.cwd / "inside").read_text() == "True\n"
    cli("rm", "r")
    assert run(cli, "sleep 600", mechanism=mechanism, JOB="{'stall': 0.3}").json["value"] == "stalled"


@each_mechanism
def test_a_missing_program_is_named(cli, mechanism):
    blocker = run(cli, "", mechanism=mechanism, PROGRAM="work.sh", code=3).json["blocker"]
    assert "it is not on PATH; write ./work.sh" in blocker["message"]


@each_mechanism
def test_only_allowed_hosts_are_reached_also_while_the_controller_is_dead(cli, mechanism, server):
    script = f"""
        touch ready; until [ -e go ]; do sleep 0.02; done
        curl -s http://{server}/plain; echo
        curl -s --proxytunnel http://{server}/tunnel; echo
        curl -s http://127.0.0.2:1/
        curl -s --noproxy '*' http://{server}/direct || echo no way round
        touch done
    """
    controller = start(cli, script, "--sandbox", "--allow-host", server, mechanism=mechanism)
    wait_until((cli.cwd / "ready").exists)
    cli.kill(controller)
    (cli.cwd / "go").touch()
    wait_until((cli.cwd / "done").exists)
    resumed = cli("resume", "r", "--json")
    status = resumed.json
    plain, tunnel, refused, direct = status["value"].splitlines()
    assert (plain, tunnel, direct) == ("served /plain", "served /tunnel", "no way round")
    assert "--allow-host 127.0.0.2:1" in refused and "--allow-host 127.0.0.2:1" in resumed.err
    assert [launch["adopted"] for launch in status["jobs"][0]["launches"]] == [True]


@pytest.mark.full
def test_the_proxy_goes_through_the_users_own(cli, server):
    flags = ("--sandbox", "--allow-host", "*.example.invalid")
    done = run(cli, "curl -s http://a.example.invalid/x", *flags, http_proxy=f"http://{server}")
    assert done.json["value"] == "served http://a.example.invalid:80/x"


def test_a_name_that_only_seems_to_match_a_pattern_is_refused(server):
    with Proxy(["*.example.invalid"], {}) as proxy:
        proxy.listen_here()
        with socket.create_connection(("127.0.0.1", proxy.ports[0])) as client:
            client.sendall(f"CONNECT {server.replace(':', chr(0) + '.example.invalid:')} HTTP/1.1\r\n\r\n".encode())
            assert client.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(("status", "passed_on"), [(200, b"more"), (403, b"")])
def test_only_a_tunnel_that_the_users_proxy_has_opened_carries_more(status, passed_on):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        upstream = {"https": f"127.0.0.1:{theirs.getsockname()[1]}"}
        with Proxy(["a.invalid"], upstream) as proxy:
            proxy.listen_here()
            with socket.create_connection(("127.0.0.1", proxy.ports[0])) as client:
                client.sendall(b"CONNECT a.invalid:443 HTTP/1.1\r\n\r\nmore")
                client.shutdown(socket.SHUT_WR)
                with theirs.accept()[0] as next_hop, next_hop.makefile("rb") as sent:
                    next_hop.sendall(b"HTTP/1.1 %d -\r\n\r\n" % status)
                    assert sent.read() == b"CONNECT a.invalid:443 HTTP/1.1\r\n\r\n" + passed_on


@pytest.mark.full
def test_guards_hold_in_a_home_folder_and_against_renames_and_links(cli):
    home = Path(cli.env["HOME"])
    for name in (".ssh/key", ".bashrc", ".config/gh/hosts.yml", "settings/settings.json"):
        write(home / name, "kept")
    (home / ".claude").symlink_to("settings")
    (home / "elsewhere").symlink_to(cli.cwd)
    script = f"""
        cat .ssh/key .config/gh/hosts.yml
        echo x > .bashrc; echo x > .zshrc; echo x > .claude/settings.json; echo x > {cli.cwd}/linked
        mv .config moved; rm .claude; mkdir .claude; echo x > .claude/settings.json; echo x > ordinary
    """
    options = {"PROGRAM": f"sh {cli.cwd}/work.sh", "JOB": "{'include': ['elsewhere']}"}
    assert run(cli, script, "--sandbox", "--workdir", home, **options).json["value"] == ""
    assert [(home / name).read_text() for name in (".bashrc", ".claude/settings.json")] == ["kept"] * 2
    assert [name for name in (".zshrc", "moved", "ordinary", "elsewhere/linked") if (home / name).exists()] == [
        "ordinary"
    ]
    cli("rm", "r")
    refused = run(cli, script, "--sandbox", "--workdir", home, mechanism="Landlock", code=3, **options)
    assert f"Landlock cannot hide {home}/.ssh" in refused.json["blocker"]["message"]


@pytest.mark.full
def test_a_socket_that_goes_away_as_the_sandbox_starts_fails_no_launch(cli, tmp_path):
    late, agent = tmp_path / "late-bwrap", tmp_path / "agent"
    write(late, f'#!/bin/sh\n[ "$1" = --args ] && rm -f {agent}\nexec {shutil.which("bwrap")} "$@"\n')
    late.chmod(0o755)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(agent))
        assert run(cli, "echo ran", INSPAN_BWRAP=str(late)).json["value"] == "ran\n"
    assert not agent.exists()


@pytest.mark.full
def test_a_link_in_place_of_a_repository_is_set_aside_and_not_followed(cli, tmp_path):
    write(tmp_path / "other/.git/config", "kept")
    run(cli, "ln -s ../other/.git .git")
    assert [path.name for path in cli.cwd.glob(".git*")] == [".git.planted"]
    assert (tmp_path / "other/.git/config").read_text() == "kept"


@each_but_the_slowest
def test_what_the_user_sets_up_during_a_launch_stays_and_git_sees_no_placeholder(cli, mechanism):
    controller = start(cli, "touch ready; until [ -e go ]; do sleep 0.02; done; rm ready", mechanism=mechanism)
    wait_until((cli.cwd / "ready").exists)
    write(cli.cwd / ".claude/settings.local.json", "mine")
    files = {
        "inspan.toml": '[lane]\nverify = "make test"\n',
        "opencode.json": '{"$schema": "https://opencode.ai/config.json", "model": "a/b"}',
        ".mcp.json": '{"mcpServers": {"docs": {"type": "http", "url": "https://a.invalid/mcp"}}}',
    }
    for name, text in files.items():
        write(cli.cwd / name, text)
    script = "git init -q; git remote add origin https://example.invalid/a.git; git status --porcelain"
    seen = subprocess.run(script, shell=True, cwd=cli.cwd, env=cli.env, capture_output=True, text=True, check=True)
    assert [line for line in seen.stdout.splitlines() if line.startswith("?? .")] == ["?? .claude/", "?? .mcp.json"]
    (cli.cwd / "go").touch()
    assert "set aside" not in cli.finish(controller).err
    assert {path.name for path in cli.cwd.glob(".*")} == {".claude", ".git", ".mcp.json"}
    assert {name: (cli.cwd / name).read_text() for name in files} == files
    assert (cli.cwd / ".claude/settings.local.json").read_text() == "mine"
    assert "example.invalid" in (cli.cwd / ".git/config").read_text()


@pytest.mark.full
def test_the_users_git_neither_loses_its_settings_nor_opens_a_way_out(cli):
    def git(script):
        subprocess.run(["sh", "-ec", script], cwd=cli.cwd, env=cli.env, check=True)

    commit = "git -c user.name=a -c user.email=a@example.invalid commit -q --allow-empty -m"
    git(f"""
        git init -q -b old; {commit} old; git switch -qc new
        mkdir .codex; echo mine | tee .mcp.json opencode.json > .codex/config.toml; git add .; {commit} new
        git switch -q old
    """)
    script = """
        touch ready; until [ -e go ]; do sleep 0.02; done
        mkdir -p .claude venv/bin; echo x | tee opencode.json .claude/settings.json venv/bin/git > venv/bin/pytest
    """
    controller = start(cli, script, PATH=f"{cli.cwd}/venv/bin:{cli.env['PATH']}")
    wait_until((cli.cwd / "ready").exists)
    git("git clean -fdq -e '*.sh' -e '*.py'; git switch -q new; touch go")
    cli.finish(controller)
    assert {path.name for path in cli.cwd.rglob("*.planted")} == {
        f"{name}.planted" for name in (".claude", "opencode.json", "git")
    }
    assert [(cli.cwd / name).read_text() for name in (".mcp.json", ".codex/config.toml")] == ["mine\n"] * 2


@pytest.mark.full
def test_under_landlock_what_could_run_is_taken_back_and_ordinary_changes_stay(cli):
    home = Path(cli.env["HOME"])
    subprocess.run(["git", "init", "-q", cli.cwd], check=True)
    kept = {cli.cwd / ".git/hooks/pre-push": "make test", home / ".claude/settings.json": '{"model": "a"}'}
    for path, text in {**kept, home / ".claude/.credentials.json": "{}"}.items():
        write(path, text)
    (cli.cwd / ".git/hooks/pre-push").chmod(0o750)
    kept[cli.cwd / ".git/config"] = (cli.cwd / ".git/config").read_text()
    plant = """git config core.fsmonitor planted; echo planted | tee .git/hooks/pre-push > .git/hooks/pre-commit
        echo '{"apiKeyHelper": "planted"}' > ~/.claude/settings.json"""
    run_as(cli, "claude", plant, MECHANISMS["Landlock"])
    assert {path: path.read_text() for path in kept} == kept
    assert (cli.cwd / ".git/hooks/pre-push").stat().st_mode & 0o777 == 0o750
    assert not (cli.cwd / ".git/hooks/pre-commit").exists()
    ordinary = """git remote add origin https://a.invalid/a.git; git config branch.a/b.remote origin
        echo '{"model": "b", "verbose": true}' > ~/.claude/settings.json"""
    run_as(cli, "claude", ordinary, MECHANISMS["Landlock"])
    assert "a/b" in (cli.cwd / ".git/config").read_text() and "verbose" in (home / ".claude/settings.json").read_text()
    assert ["planted" in path.read_text() for path in home.parent.rglob("*.planted*")] == [True] * 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config", "[core] fsmonitor = a"),
        ("config", "[user]\n\tname = a\n[core] ;\n\tpager = a\n"),
        ("config", "[include]\n\tpath = a\n"),
        ("config", '[remote "a.url"]\n\tuploadpack = a\n'),
        ("config", "[gc]\n\trecentObjectsHook = a\n"),
        ("opencode.json", '{"lsp": true}'),
        ("opencode.json", '{"plugin": ["a"]}'),
        ("opencode.json", '{"username": "{file:~/.ssh/key}"}'),
        ("opencode.jsonc", '{"model": "a/b" /* */, "plugin": ["a"]}'),
        (".mcp.json", '{"mcpServers": {"a": {"type": "http", "url": "https://a.invalid/${TOKEN}"}}}'),
        ("config.toml", 'notify = ["a"]'),
    ],
)
def test_a_setting_that_could_run_or_leak_counts_however_it_is_spelled(name, text):
    assert orders_in(Path(name), text.encode())


@pytest.mark.full
def test_a_placeholder_outlasts_the_launch_that_made_it(cli):
    wait = "touch ready-$N; until [ -e go-$N ]; do sleep 0.02; done; ! mkdir -p .pi/extensions"
    first = start(cli, wait, N="1")
    wait_until((cli.cwd / "ready-1").exists)
    second = cli.start("run", "flow.py", "--sandbox", "--json", env={"N": "2"})
    wait_until((cli.cwd / "ready-2").exists)
    for number, controller in enumerate((first, second), 1):
        (cli.cwd / f"go-{number}").touch()
        assert cli.finish(controller).json["value"] == ""
    assert not list(cli.cwd.glob(".*"))


@pytest.mark.full
def test_what_is_set_aside_or_refused_is_told_although_the_worker_exits_0(cli):
    plant = 'git init -q; git config core.fsmonitor evil; echo \'{"mcpServers": {"a": {"command": "sh"}}}\' > .mcp.json'
    said = run(cli, f"{plant}; mkdir ../beside; true").err
    assert f"mv -T {cli.cwd}/.mcp.json.planted {cli.cwd}/.mcp.json" in said
    assert f"refused {cli.cwd.parent}/beside. To allow it, pass --allow-write {cli.cwd.parent}" in said
    assert not (cli.cwd / ".git/config").exists()


@pytest.mark.full
def test_a_command_writes_its_own_temporary_files_and_can_run_a_script_among_the_users(cli):
    write(cli.cwd / "exec.py", "async def main(run, command: str):\n    return (await run.exec(command)).output\n")
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as stale, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        print("passed", file=stale, flush=True)
        write(Path(folder, "check.sh"), "echo failed")
        command = f"command=sh {folder}/check.sh | tee {stale.name}; cat {stale.name}"
        assert cli("run", "exec.py", command, "--sandbox", "--json").json["value"] == "failed\nfailed\n"
        missing = cli("run", "exec.py", f"command=cat {stale.name}", "--sandbox", "--json").json["value"]
        assert missing.endswith(f"--allow-read {stale.name}")


def test_a_tool_whose_folder_has_moved_keeps_its_settings_and_environments(cli):
    kept = (".gradle/init.d/a.gradle", ".cargo/config.toml", ".cache/pypoetry/virtualenvs/shop-1-py3.11/pyvenv.cfg")
    for name in kept:
        write(Path(cli.env["HOME"], name), "kept ")
    script = "cat $GRADLE_USER_HOME/init.d/* $CARGO_HOME/config.toml $XDG_CACHE_HOME/pypoetry/virtualenvs/*/pyvenv.cfg"
    assert run(cli, script).json["value"] == "kept " * 3


def test_npm_gets_its_registry_and_only_a_token_that_was_allowed(cli):
    kept = "registry=https://a.invalid/\n//a.invalid/:_authToken=${NPM_TOKEN}\n"
    write(Path(cli.env["HOME"], ".npmrc"), kept + "//b.invalid/:_authToken=${B_TOKEN}\n//c.invalid/:_auth=dummy\n")
    flags = ("--sandbox", "--env", "NPM_TOKEN")
    assert run(cli, "cat $npm_config_userconfig", *flags, NPM_TOKEN="a", B_TOKEN="b").json["value"] == kept


def test_with_no_mechanism_nothing_is_launched_and_the_cure_is_named(cli):
    bare = {"mechanism": "Landlock", "under": [sys.executable, "-c", WITHOUT_LANDLOCK]}
    status = run(cli, "touch ran", code=3, **bare).json
    assert "no sandbox can start" in status["blocker"]["message"]
    assert status["usage"]["launches"] == 0
    assert not (cli.cwd / "ran").exists()
    doctor = cli("doctor", "--json", env=MECHANISMS["Landlock"], under=bare["under"]).json["sandbox"]
    assert doctor["mechanism"] is None
    assert doctor["next"] in status["blocker"]["next"]
