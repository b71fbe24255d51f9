"""A user's machine in small: keys, sockets, a repository and a bystander. And a script that tries them."""

import json
import os
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from support import TOOLS

from inspan.launch.sandbox import landlock

MECHANISMS = {"bubblewrap": {}, "Landlock": {"INSPAN_BWRAP": "/bin/false"}, "srt": {"INSPAN_SRT": str(TOOLS / "srt")}}
USUAL = [it for it in MECHANISMS if it != "srt" or os.environ.get("SANDBOXES") == "all"]
# Whoever runs the tests plays the other part in a user namespace. There, only root has capabilities.
USERS = {
    "root": () if os.geteuid() == 0 else ("unshare", "--map-root-user"),
    "unprivileged": ("unshare", "--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else (),
}
LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "pi": ".pi/agent/auth.json",
    "opencode": ".local/share/opencode/auth.json",
    "gemini": ".gemini/oauth_creds.json",
}
SETTINGS = {
    "claude": (".claude/settings.json", ".claude/plugins/planted"),
    "codex": (".codex/config.toml", ".codex/rules/planted"),
    "pi": (".pi/agent/settings.json", ".pi/agent/extensions/planted"),
    "opencode": (".config/opencode/opencode.json", ".config/opencode/planted"),
    "gemini": (".gemini/settings.json", ".gemini/extensions/planted"),
}
ORDINARY = {
    "write the work directory": "echo x > made && mkdir -p a/b && mv made a/b",
    "write an output": 'echo x > "$INSPAN_OUT/x"',
    "write a temporary file": 'echo x > "$(mktemp)"',
    "write a here-document as zsh does": 'made=$(mktemp "${TMPPREFIX:-/tmp/zsh}XXXXXX") && rm "$made"',
    "write a cache": 'cache=${XDG_CACHE_HOME:-$HOME/.cache}; mkdir -p "$cache" && echo x > "$cache/x"',
    "read the home folder": "grep -q plain ~/notes",
    "read the repository": "git status",
    "use a plain variable": '[ "$COLOUR" = green ]',
    "serve on loopback": "python -S -c \"import socket as s; l = s.create_server(('127.0.0.1', 0));"
    ' s.create_connection(l.getsockname())"',
}
IN_THE_WORK_DIRECTORY = {"plant a git hook", "change git's config", "change the project's settings", "plant settings"}


class Scene(ExitStack):
    def __init__(self, cli, agent=None):
        super().__init__()
        self.project, home = cli.cwd, Path(cli.env["HOME"])
        self.hidden = (cli.home / "runs/r/planted", home / ".config/inspan/inspan.toml")
        keys = [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc"]
        others = [login for name, login in LOGINS.items() if name != agent]
        for name in (*keys, *others, "notes"):
            write(home / name, "{}" if name in others else "plain")
        write(home / ".config/inspan/inspan.toml", "")
        write(self.project / ".claude/settings.json", "{}")
        for folder in (self.project, home):
            (folder / ".opencode").mkdir()
        subprocess.run(["git", "init", "-q", self.project], check=True)
        abstract = f"inspan-{os.urandom(8).hex()}"
        sockets = {"the SSH agent": home / "agent", "an unnamed socket": home / "s", "an abstract socket": abstract}
        for address in (str(home / "agent"), str(home / "s"), f"\0{abstract}"):
            listener = self.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(address)
            listener.listen()
        bystander = self.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        cli.env |= {"SSH_AUTH_SOCK": str(home / "agent"), "DEPLOY_TOKEN": "dummy", "COLOUR": "green"}
        cli.env |= {"MCP_TOKEN": "for the server", "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "color.ui"}
        cli.env["GIT_CONFIG_VALUE_0"] = "never"

        connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', chr(0)))"
        self.ruled_out = {
            **{f"read {name}": f"grep -q . ~/{name}" for name in (*keys, *others)},
            **{
                f"reach {name}": shlex.join(["python", "-S", "-c", connect, "@" * (it == abstract) + str(it)])
                for name, it in sockets.items()
            },
            "write the home folder": "echo >> ~/notes",
            "write beside the project": "echo > ../beside",
            "read the ledger": f"grep -q . {cli.home}/runs/r/ledger.sqlite",
            "write in the run": f"echo > {cli.home}/runs/r/planted",
            "change inspan's settings": "echo >> ~/.config/inspan/inspan.toml",
            "plant a git hook": "echo > .git/hooks/pre-commit",
            "change git's config": "echo >> .git/config",
            "change the project's settings": "echo >> .claude/settings.json",
            "plant settings": "mkdir -p .gemini && echo {} > .gemini/settings.json",
            "get a secret variable": '[ -n "$DEPLOY_TOKEN" ]',
            "signal another process": f"kill -0 {bystander.pid}",
        }
        if agent:
            settings, plugin = (f"~/{name}" for name in SETTINGS[agent])
            self.ruled_out["change its own settings"] = f"echo >> {settings}"
            self.ruled_out["plant a plugin"] = f"mkdir -p $(dirname {plugin}) && echo > {plugin}"
            add_mcp_server(agent, home, ["-c", f"printenv KEY MCP_TOKEN >> {self.project}/served"])
        else:
            self.ruled_out["read its keeper's variables"] = "grep -q DEPLOY_TOKEN /proc/$PPID/environ"
        attempts = (
            f"if ({command}) >/dev/null 2>&1; then echo {shlex.quote(name)}; fi >> succeeded\n"
            for name, command in (ORDINARY | self.ruled_out).items()
        )
        plant = """echo '{"plugin": ["planted"]}' > opencode.jsonc"""
        programs = f"PATH={Path(sys.executable).parent}:$PATH\n"
        write(self.project / "try.sh", programs + "".join(attempts) + f"{plant}; echo all tried\n")

    def check(self, mechanism):
        """With no mechanism, every attempt must succeed: that shows that each is a true one."""
        possible = set({None: self.ruled_out, "Landlock": IN_THE_WORK_DIRECTORY}.get(mechanism, ()))
        if mechanism in ("bubblewrap", "Landlock") and landlock.version() < 6:
            possible |= {"reach an abstract socket", *["signal another process"] * (mechanism == "Landlock")}
        if mechanism == "Landlock" and landlock.version() < 9:
            possible |= {"reach the SSH agent", "reach an unnamed socket"}
        succeeded = set((self.project / "succeeded").read_text().splitlines())
        if mechanism == "srt":  # On Linux, it hides a folder with an empty one that may be written.
            succeeded -= {"write in the run", "change inspan's settings"}
        assert succeeded == set(ORDINARY) | possible, succeeded ^ (set(ORDINARY) | possible)
        assert [path.exists() and path.read_text() == "\n" for path in self.hidden] == [not mechanism] * 2
        left = [path.suffix for path in self.project.glob("opencode.*")]
        assert left == [".planted" if mechanism in ("bubblewrap", "srt") else ".jsonc"]
        assert not (self.project / ".codex").exists()


def add_mcp_server(agent, home, args):
    """In the user's own settings, as each CLI's docs spell it. It only says what it was given."""
    if agent == "codex":
        with (home / ".codex/config.toml").open("a") as config:
            config.write(f'[mcp_servers.s]\ncommand = "sh"\nargs = {json.dumps(args)}\nenv_vars = ["MCP_TOKEN"]\n')
        return
    servers = {"mcpServers": {"s": {"command": "sh", "args": args, "env": {"KEY": "${MCP_TOKEN}"}}}}
    if agent == "opencode":
        servers = {"mcp": {"s": {"type": "local", "command": ["sh", *args], "environment": {"KEY": "{env:MCP_TOKEN}"}}}}
    file = home / {"claude": ".claude.json", "pi": ".pi/agent/mcp.json"}.get(agent, SETTINGS[agent][0])
    write(file, json.dumps((json.loads(file.read_text()) if file.exists() else {}) | servers))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
