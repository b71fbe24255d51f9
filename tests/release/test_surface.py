"""What a release has promised. A line may be added to these pins; none may change or go."""

import pytest
from release import surface

STATUS = {"id", "state", "value", "blocker", "decisions", "usage", "jobs"}
STATUS |= {"budget", "flow", "worker", "workdir", "dir", "created", "ended"}
LAUNCH = {"id", "outcome", "dir", "reason", "attempt", "revision", "worker", "host", "adopted", "started", "ended"}
LAUNCH |= {"tokens", "cost", "estimated", "denied"}


def test_names_signatures_and_flags_are_as_pinned():
    assert surface.surface() == surface.PINNED.read_text()


def test_the_commands_page_is_the_real_help():
    assert surface.commands_page() == surface.COMMANDS_PAGE.read_text()


@pytest.mark.parametrize("context", list(surface.commands()), ids=lambda context: context.command_path)
def test_each_help_has_an_example(context):
    assert "Example" in context.get_help()


def test_the_fields_of_the_status_are_as_pinned(lab):
    lab.write("async def main(run): await run.do(sh('job', 'true')); await run.decide('go', 'Go?')")
    status = lab.run(code=3).json
    assert set(status) == STATUS
    assert set(status["blocker"]) == {"kind", "message", "next", "until"}
    assert set(status["decisions"][0]) == {"name", "question", "digest", "schema", "show", "files"}
    assert set(status["usage"]) == {"launches", "tokens", "cost", "estimated", "unpriced"}
    assert set(status["budget"]) == {"launches", "tokens", "cost"}
    assert set(status["jobs"][0]) == {"name", "state", "revisions", "launches"}
    assert set(status["jobs"][0]["launches"][0]) == LAUNCH


def test_the_shell_completes_commands_and_runs(lab):
    lab.write("async def main(run): ...")
    lab.run()
    for words, expected in (("inspan sta", "plain,status\n"), ("inspan status ", "plain,r\n")):
        env = {"_INSPAN_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert lab.cli(env=env).out == expected
