"""What the manual shows of the API and of JSON. A pin that loses or changes a line needs an upgrade step."""

import json

import pytest
from release import surface
from released import assert_pinned


def test_names_and_signatures_are_as_pinned():
    assert surface.surface() == surface.PINNED.read_text()


def test_the_commands_page_is_the_real_help():
    assert surface.commands_page() == surface.COMMANDS_PAGE.read_text()


@pytest.mark.parametrize("context", list(surface.commands()), ids=lambda context: context.command_path)
def test_each_help_has_an_example(context):
    assert "Example" in context.get_help()


def test_the_fields_of_each_reply_are_as_pinned(lab):
    lab.write("""
        async def main(run):
            await run.do(sh('job', 'echo hello'))
            await run.decide('go', 'Go?')
    """)
    status = lab.run(code=3).json
    assert_pinned("status", status, opaque=["value", "schema", "files"])
    assert_pinned("status-list", lab.cli("status", "--json").json, opaque=["schema", "files"])
    assert_pinned("logs", [json.loads(line) for line in lab.cli("logs", "r", "--json").out.splitlines()])


def test_the_shell_completes_commands_runs_and_their_names(lab):
    lab.write("async def main(run): await run.do(sh('job', 'true')); await run.decide('go', 'Go?')")
    lab.run(code=3)
    completions = {"sta": "status", "status ": "r", "logs r ": "job", "answer r ": "go", "resume r --redo ": "job"}
    for words, expected in completions.items():
        env = {"_INSPAN_COMPLETE": "bash_complete", "COMP_WORDS": f"inspan {words}"}
        assert lab.cli(env=env | {"COMP_CWORD": str(words.count(" ") + 1)}).out == f"plain,{expected}\n"
