"""How the core treats a worker that has an event stream and sessions."""

import json

from inspan import Job, open_run
from inspan.harness import AgentCli, JsonReader, Report


class Shell(AgentCli):
    """Runs its one argument as a script, with the session to fork as `$0`."""

    program = "sh"

    def argv(self, brief):
        return ["sh", "-c", *self.args, json.dumps(brief.fork)]

    def reader(self, fork):
        return Reader()


class Reader(JsonReader):
    def on_event(self, event):
        self.native, self.ending = {"id": "one"}, Report("ok")
        yield self.say(json.dumps(event["result"]))


async def test_a_worker_that_lingers_after_its_result_is_ended_and_counts(tmp_path):
    worker = Shell(args=["""echo '{"result": 1}'; exec sleep 600"""])
    async with open_run(tmp_path / "run", worker=worker) as run:
        assert (await run.do(Job("job", "Work.", retries=0))).text == "1"


async def test_a_retry_forks_no_session(tmp_path):
    script = (
        """[ "$INSPAN_JOB $0" = 'breaks {"id": "one"}' ] && exit 1; echo "{\\"result\\": [$0, $(grep -c plum)]}" """
    )
    async with open_run(tmp_path / "run", worker=Shell(args=[script])) as run:
        first = await run.do(Job("first", "Remember plum."))
        forked, rendered = await run.all(Job(name, "Go on.", after=first, returns=list) for name in ("works", "breaks"))
    assert forked.value == [{"id": "one"}, 0]
    assert rendered.value == [None, 1]


def test_the_logs_of_a_long_stream_are_the_same_however_they_are_read(cli, tmp_path):
    def said(text):
        return json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": text}}) + "\n"

    texts = ["x" * 300_000, "two\r\n\n  lines \x1b[2J é", *map(str, range(300))] * 4
    (tmp_path / "stream").write_text("".join(map(said, texts)) + '{"type": "turn.completed", "usage": {}}')
    (program := tmp_path / "bin/codex").parent.mkdir()
    program.write_text(f"#!/bin/sh\ncat {tmp_path / 'stream'}\n")
    program.chmod(0o755)
    (cli.cwd / "flow.py").write_text("from inspan import Job\nasync def main(run): await run.do(Job('job', 'Work.'))")
    path = {"PATH": f"{program.parent}:{cli.env['PATH']}"}
    cli("run", "flow.py", "--id", "r", "--worker", "codex", "--no-sandbox", env=path)

    copied = cli("logs", "r").out
    assert copied.count("\njob: message: two\n    \n      lines \\x1b[2J é\njob: message: 0\n") == 4
    assert copied.count("\njob: message: ") == len(texts)
    (events,) = cli.home.glob("runs/r/launches/*/events*")
    with events.with_name("stdout").open("a") as stdout:  # So the file is out of date, and the stream is parsed.
        stdout.write("\n" + said("more"))
    assert cli("logs", "r").out == copied.replace("job: accepted", "job: message: more\njob: accepted")
