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
