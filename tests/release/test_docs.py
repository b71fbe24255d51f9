"""The manual's examples, run as they are printed."""

import re
import subprocess
import sys

import pytest
from support import ROOT, wait_until

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def save_files(page, folder):
    """Each code block that begins with a file's name in a comment."""
    text = (ROOT / page).read_text()
    for source, name in re.findall(r"^```\w+\n(# ([\w.]+\.\w+)\n.*?)^```", text, re.DOTALL | re.MULTILINE):
        (folder / name).write_text(source)
    return text


def test_the_tutorial(cli):
    text = save_files("docs/tutorial.md", cli.cwd)
    sessions = "".join(re.findall(r"^```console\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    (first, _), *rest = (block.split("\n", 1) for block in sessions.split("$ ")[1:])
    # In place of `timeout`, which would miss its moment on a busy machine.
    options = {"env": cli.env, "cwd": cli.cwd, "stderr": subprocess.DEVNULL, "start_new_session": True}
    controller = subprocess.Popen("exec " + first.partition("1.5 ")[2], shell=True, **options)
    wait_until(lambda: len(list(cli.home.glob("runs/book/launches/*/stdout"))) >= 2, "both workers")
    cli.kill(controller)
    for command, shown in rest:
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        printed = subprocess.run(command, shell=True, text=True, check=False, **options).stdout
        assert [line for line in shown.splitlines() if line not in printed] == [], printed
    assert len(rest) == 6


def test_a_run_from_a_program(cli):
    save_files("docs/workflows.md", cli.cwd)
    done = subprocess.run([sys.executable, "embedded.py"], env=cli.env, cwd=cli.cwd, capture_output=True, check=True)
    assert done.stdout.strip() == b"desserts"


def test_a_workflow_that_listens(cli):
    save_files("docs/steering.md", cli.cwd)
    cli("run", "guide.py", "--id", "r", "--worker", "cmd:cat", code=3)
    cli("tell", "r", "Shorter.", code=3)
    assert cli("answer", "r", "approve-2", "yes").out.count("Shorter.") == 1


def test_the_readme_workflow(cli):
    save_files("README.md", cli.cwd)
    (cli.cwd / "docs").mkdir()
    (cli.cwd / "docs/a.md").write_text("Short.")
    worker = """cmd:sh -c 'cd $INSPAN_IN; cp doc.md $INSPAN_OUT/summary.md; cat *'"""
    assert cli("run", "flow.py", "folder=docs", "--worker", worker).out == "Short.\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_each_test_that_the_map_names_exists():
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/code.md").read_text())
    assert named
    assert [name for name in named if f"def {name}(" not in sources] == []
