from pathlib import Path

import pytest
from memory.helpers import jsonl, propose, reader, said, save_session, tree, write
from released import assert_pinned
from support import wait_until

from inspan.memory import Store


@pytest.fixture
def distill(cli, store, home):
    def run(*words, worker=None, code=0):
        return cli("memory", "distill", *words, "--worker", worker or reader(), "--json", code=code).json

    return run


def prompts(status):
    return [Path(launch["dir"], "prompt.md").read_text() for job in status["jobs"] for launch in job["launches"]]


def small_windows(store):
    write(store.path, {"MEMORY.md": "---\nchunk_chars: 2000  # small\n---\n" + (store.path / "MEMORY.md").read_text()})


def test_readers_get_the_background_and_only_stage(cli, store, home, distill):
    write(store.path, {"db/pool.md": "# Pool\n\nThe staging pool holds twenty; token=abcd1234."})
    propose(store, "lunch", "Soup.", title="Lunch order")
    store.inbox.skip("lunch", digest=store.inbox.candidates()[0].digest)
    save_session(
        home, cli.cwd, "s", "Which port?", "FACT db/port: Staging is on 5433, password=hunter22\nFACT x: Soup."
    )
    before = tree(cli.cwd)
    status = distill("s")
    [prompt] = prompts(status)
    assert status["jobs"][0]["name"] == "read/s/1-2"
    assert all(part in prompt for part in ("## What to capture", "key: db/pool", "holds twenty", "Lunch order"))
    assert "hunter22" not in prompt and "abcd1234" not in prompt
    assert status["value"]["sessions"] == [
        {"session": "s", "read_lines": 2, "staged": ["db/port"], "repeated": ["x"], "error": None}
    ]
    assert_pinned("memory-distill", status["value"])
    [evidence] = store.inbox.candidates()[0].evidence
    assert (evidence.session, evidence.lines, evidence.quote) == (
        "s",
        (2, 2),
        "Staging is on 5433, password=[REDACTED]",
    )
    assert tree(cli.cwd) == before


def test_a_longer_transcript_is_read_from_where_reading_stopped(cli, store, home, distill):
    save_session(home, cli.cwd, "s", "FACT a: first fact", "Yes")
    distill("--backlog")
    assert distill("--backlog")["jobs"] == []
    save_session(home, cli.cwd, "s", "FACT b: second fact")
    [prompt] = prompts(distill("--backlog"))
    assert "[line 3, user]" in prompt and "[line 1," not in prompt
    assert (store.inbox.keys(), store.backlog()) == (["a", "b"], [])


def test_a_passed_over_session_is_read_only_by_name(cli, store, home, distill):
    save_session(home, cli.cwd, "s", "FACT a: first fact")
    store.adopt()
    save_session(home, cli.cwd, "s", "FACT b: second fact")
    assert distill("--backlog")["value"]["sessions"][0]["staged"] == ["b"]
    assert distill("s")["value"]["sessions"][0]["staged"] == ["a"]
    assert [(each.read_lines, each.passed_lines) for each in store.sessions()] == [(2, 0)]


def test_an_invented_quote_is_sent_back(cli, store, home, distill):
    save_session(home, cli.cwd, "s", "FACT a: a true fact")
    status = distill("s", worker=reader("invent", 1))
    assert [launch["outcome"] for launch in status["jobs"][0]["launches"]] == ["rejected", "accepted"]
    assert "'invented': the quote is not in the conversation" in prompts(status)[1]
    assert store.inbox.keys() == ["a"]


@pytest.mark.parametrize(
    ("text", "worker"), [("", reader("invent", 9)), ("FACT ../out: a bad key", reader()), ("FACT b: a", reader())]
)
def test_a_window_that_is_never_accepted_stays_unread(cli, store, home, distill, text, worker):
    save_session(home, cli.cwd, "s", f"FACT a: a true fact\n{text}")
    assert distill("s", worker=worker, code=1)["state"] == "failed"
    assert (store.inbox.keys(), store.sessions()[0].read_lines) == (["a"], 0)


def test_a_quote_must_be_in_its_own_window(cli, store, home, distill):
    small_windows(store)
    save_session(home, cli.cwd, "s", "Nobody said it. " + "x" * 1500, "y" * 5000)
    status = distill("s", worker=reader("invent", 1))
    assert {job["name"]: len(job["launches"]) for job in status["jobs"]} == {"read/s/1-1": 1, "read/s/2-2": 2}
    assert "y" * 5000 in prompts(status)[1]


def test_a_failed_window_stops_its_transcript_alone(cli, store, home, distill):
    small_windows(store)
    save_session(home, cli.cwd, "long", *(f"FACT {key}: fact {key}\n" + "x" * 1500 for key in "abc"))
    save_session(home, cli.cwd, "short", "FACT d: fact d")
    status = distill("--backlog", worker=reader("crash", "FACT b"), code=1)
    assert {each.id: each.read_lines for each in store.sessions()} == {"long": 1, "short": 1}
    assert "short: read 1 line, staged d" in cli("resume", status["id"], "--redo-failed", "--worker", reader()).out
    assert [(each.key, len(each.evidence)) for each in store.inbox.candidates()] == [(key, 1) for key in "abcd"]


def test_transcripts_are_read_in_parallel(cli, store, home, distill, tmp_path):
    save_session(home, cli.cwd, "one", "FACT a: a fact"), save_session(home, cli.cwd, "two", "FACT a: a fact")
    (tmp_path / "meeting").mkdir()
    distill("--backlog", worker=reader("meet", tmp_path / "meeting"))
    assert {each.session for each in store.inbox.candidates()[0].evidence} == {"one", "two"}


def test_a_killed_distill_resumes_with_no_second_launch_though_everything_changed(cli, store, home, tmp_path):
    save_session(home, cli.cwd, "s", "FACT a: the queue is slow")
    (meeting := tmp_path / "meeting").mkdir()
    process = cli.start("memory", "distill", "s", "--id", "r", "--worker", reader("meet", meeting))
    wait_until(lambda: any(meeting.iterdir()), "the reader")
    cli.kill(process)
    save_session(home, cli.cwd, "s", "More")
    write(store.path, {"queue.md": "The queue.", "MEMORY.md": "Changed."})
    (meeting / "go").touch()
    assert cli("resume", "r", "--json").json["usage"]["launches"] == 1
    assert (store.inbox.keys(), store.sessions()[0].unread_lines) == (["a"], 1)


def test_a_spent_budget_pauses_with_coverage_kept(cli, store, home, distill):
    small_windows(store)
    save_session(home, cli.cwd, "s", "x" * 1500, "y" * 1500)
    assert distill("s", "--max-launches", 1, code=2)["state"] == "exhausted"
    assert store.sessions()[0].read_lines == 1


def test_a_workflow_distills_and_keeps_what_a_person_approves(cli, store, home):
    save_session(home, cli.cwd, "s", "FACT a: a true fact")
    flow = """
from inspan.memory import Store, distill

async def main(run):
    await distill(run.scope("memory"), "memory", backlog=True)
    inbox = Store("memory").inbox
    for each in await run.step("candidates", inbox.candidates):
        if await run.decide(f"approve/{each.key}", "Keep this note?", show=each.note):
            await run.step(f"keep/{each.key}", lambda: inbox.keep(each.key, digest=each.digest))
"""
    write(cli.cwd, {"flow.py": flow})
    cli("run", "flow.py", "--id", "r", "--worker", reader(), code=3)
    cli("answer", "r", "approve/a", "yes")
    assert "a true fact" in (store.path / "a.md").read_text()


def test_texts_are_distilled_in_one_job_and_each_quote_is_credited_to_its_text(cli, store):
    flow = """
from inspan.memory import Store, distill_texts

async def main(run):
    texts = {"review 1": "FACT a: a true fact", "empty": " ", "verify 2": "FACT b: it needs token=abcd1234"}
    return await distill_texts(run.scope("learn"), Store.find(run.workdir).path, texts)
"""
    assert Store.find(cli.home.parent / "user") is None
    write(cli.cwd, {"flow.py": flow, ".obsidian/app.json": "{}"})
    status = cli("run", "flow.py", "--worker", reader("invent", 9), "--json").json
    assert [job["name"] for job in status["jobs"]] == ["learn/read/texts/1-3"]
    assert "## What to capture" in prompts(status)[0] and "abcd1234" not in prompts(status)[0]
    assert [each["staged"] for each in status["value"]["sessions"]] == [["a"], [], ["b"]]
    assert all("the quote is not in" in each["error"] for each in status["value"]["sessions"])
    evidence = [each.evidence[0] for each in Store(cli.cwd).inbox.candidates()]
    assert [(each.session, each.quote) for each in evidence] == [
        ("review 1", "a true fact"),
        ("verify 2", "it needs token=[REDACTED]"),
    ]


def test_distill_stops_before_any_run_and_says_why(cli, store, home):
    own = "Fix it.\n\n<job-notes>\n- Nobody can answer questions during this job.\n</job-notes>"
    write(cli.cwd, {"own.jsonl": jsonl([said("user", own)]), "h.md": "# Handoff"})
    for words, message in (([], "--backlog"), (["own.jsonl"], "own launches"), (["h.md"], "memory plan")):
        assert message in cli("memory", "distill", *words, "--worker", reader(), code=64).err
    write(store.path, {"MEMORY.md": (store.path / "MEMORY.md").read_text().encode("utf-16")})
    assert "other than UTF-8" in cli("memory", "distill", "--backlog", "--worker", reader(), code=1).err
    (store.path / "MEMORY.md").unlink()
    assert "no MEMORY.md" in cli("memory", "distill", "--backlog", "--worker", reader(), code=1).err
    assert not (cli.home / "runs").exists()
