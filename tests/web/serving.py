"""A running `inspan ui`, and small workflows for it to show."""

import subprocess
import textwrap
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from urllib.parse import urlencode, urlsplit

from support import PATIENCE

ONE_JOB = """
async def main(run):
    return (await run.do(Job("work", "Work."))).text
"""
QUESTION = """
async def main(run):
    return await run.decide("ship", "Ship it?", show=Path("shown.txt").read_text())
"""


def write_flow(cli, source, name="flow.py"):
    imports = "from pathlib import Path\nfrom inspan import Job, Reject\n"
    (cli.cwd / name).write_text(imports + textwrap.dedent(source))
    return name


def shell_worker(cli, script):
    (cli.cwd / "worker.sh").write_text(textwrap.dedent(script))
    return f"cmd:sh {cli.cwd / 'worker.sh'}"


def ask(cli, run="r"):
    """Leaves a run waiting on a question, and returns that decision."""
    (cli.cwd / "shown.txt").write_text("first draft")
    return cli("run", write_flow(cli, QUESTION, "question.py"), "--id", run, "--json", code=3).json["decisions"][0]


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    text: str


class Site:
    def __init__(self, cli, **options):
        self.process = cli.start("ui", "--no-open", stderr=subprocess.DEVNULL, **options)
        self.address = self.process.stdout.readline().decode().strip()
        parts = urlsplit(self.address)
        self.host, self.port, self.token = parts.netloc, parts.port, parts.query.removeprefix("token=")

    def url(self, path, **query):
        return f"http://{self.host}{self._target(path, query)}"

    def get(self, path, headers=None, **query):
        return self._request("GET", path, query, None, headers or {})

    def post(self, path, form=None, headers=None, **query):
        usual = {"Origin": f"http://{self.host}", "Content-Type": "application/x-www-form-urlencoded"}
        return self._request("POST", path, query, urlencode(form or {}), usual | (headers or {}))

    def _target(self, path, query):
        fields = {name: value for name, value in ({"token": self.token} | query).items() if value is not None}
        return f"{path}?{urlencode(fields)}"

    def _request(self, method, path, query, body, headers):
        connection = HTTPConnection(self.host, timeout=PATIENCE)
        connection.request(method, self._target(path, query), body, headers)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read().decode(errors="replace"))
        connection.close()
        return reply
