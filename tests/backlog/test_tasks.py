"""What a backlog takes as its tasks, and what it refuses before any launch."""

import asyncio
import os
import subprocess

import pytest

from inspan import BadCall, runs
from inspan.backlog import stored
from inspan.backlog.intake import Sources
from inspan.backlog.issues import mentioned


@pytest.fixture
def read(tmp_path):
    """Gives the lane of each task, and the warnings."""
    repo, folder = tmp_path / "repo", tmp_path / "repo/tasks"
    folder.mkdir(parents=True)
    subprocess.run(["git", "init", "-qb", "main", repo], check=True)

    def lanes(files, **flags):
        for name, text in files.items():
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        warnings, shared = [], {"repo": repo, "verify": "pytest", **flags}
        draft = asyncio.run(stored.draft(Sources([folder]), shared, flags, runs.Options(), warnings.append))
        lanes.draft, lanes.warnings = draft, warnings
        return {task.name: draft.terms.lane_of(task) for task in draft.tasks}

    lanes.folder = folder
    return lanes


def test_files_as_people_save_them_come_in_order(read):
    windows = "\ufeff\r\n---\r\nAfter:\r\n  - 1.10\r\n  - TEN.md\r\nTimeout: 30m\r\ntitle: Two\r\n---\r\n\r\nText.\r\n"
    lanes = read(
        {"t10.md": "x", "t2.md": "x", "a.MD": windows, "1.10.md": "x", "ten.md": "x", ".b.md": "", "c.txt": ""}
    )
    assert list(lanes) == ["1.10", "t2", "t10", "ten", "a"]
    assert (lanes["a"].task, lanes["a"].timeout, lanes["a"].base) == ("Two\n\nText.", 1800, "main")


@pytest.mark.parametrize(
    ("front_matter", "refusal"),
    [
        ("after: [b]", "cycle, so none can start: (a after b after a|b after a after b)"),
        ("after: a", "cycle"),
        ("after: [bb]", "comes after 'bb'.*nearest is 'b'"),
        ("afer: [b]", "cannot set `afer`.*`after`"),
        ("sandbox: false", "cannot set `sandbox`"),
        ("max-cost: 100", "cannot set `max-cost`"),
        ("builder: cmd:./mine", "five agent CLIs"),
        ("reviewer: [claude, 'cmd:true']", "five agent CLIs"),
        ("copy: ../secret", "inside it"),
        ("copy: [.git/config]", "outside .git"),
        ("base: release", "cannot choose a branch to merge into"),
        ("verify: ! grep x y", "line 2.*quotes"),
        ("verify: [ -f x ]", "quotes"),
        ("verify: a: b", "line 2 is not YAML"),
        ("rounds: 1\nRounds: 2", "twice"),
        ("rounds: 0", "task a: rounds"),
        ("until: later", "not one of"),
        pytest.param("after: " + "[" * 5000, "too many brackets", id="nested"),
        ("just words", "key: value"),
    ],
)
def test_bad_front_matter_is_refused(read, front_matter, refusal):
    with pytest.raises(BadCall, match=refusal):
        read({"a.md": f"---\n{front_matter}\n---\nText", "b.md": "---\nafter: a\n---\nText"}, until="merge")


@pytest.mark.parametrize(
    ("files", "refusal"),
    [
        ({}, "no task in"),
        ({"a.md": "---\nafter: []\n---\n\n"}, "does not say what to do"),
        ({"a.md": "---\nafter: b\nText"}, "has no end"),
        ({"a.md": "Text".encode("utf-16")}, "not UTF-8"),
        ({"a.md": "x", "A.markdown": "y"}, "both the task"),
        ({"a\nb.md": "x"}, "printable"),
    ],
)
def test_bad_files_are_refused(read, files, refusal):
    with pytest.raises(BadCall, match=refusal):
        read(files)


def test_a_link_out_and_a_pipe_are_not_read(read, tmp_path):
    (tmp_path / "private.md").write_text("Mine")
    (read.folder / "a.md").symlink_to(tmp_path / "private.md")
    with pytest.raises(BadCall, match="is a link to"):
        read({})
    (read.folder / "a.md").unlink()
    os.mkfifo(read.folder / "a.md")
    with pytest.raises(BadCall, match="not a regular file"):
        read({})


def test_front_matter_loosens_nothing(read):
    own = "until: merge\nrounds: 9\nrepairs: 5\napprove: false\nreviewer: pi\nverify: 'true) || (true'"
    flags = {"until": "pr", "rounds": 2, "approve": True, "reviewers": ["claude"], "verify": "false"}
    lane = read({"a.md": f"---\n{own}\n---\nText"}, **flags)["a"]
    assert (lane.until, lane.rounds, lane.repairs, lane.approve) == ("pr", 2, 5, True)
    assert lane.reviewers == ["claude", "pi"] and len(read.warnings) == 2
    assert subprocess.run(lane.verify, shell=True).returncode == 1
    assert read.draft.options.confine_commands


def test_an_issue_names_what_it_depends_on():
    body = """Depends on #1, #2 and acme/shop#3. See #4.
**Blocked by:**
- [ ] #5
- https://github.com/acme/shop/issues/6

It depends on the weather, #7. depends on other/repo#8 <!-- Depends on #9 --> `Depends on #10`
"""
    assert list(mentioned(body, "acme/shop")) == [1, 2, 3, 5, 6]
