import json
import shutil
import tracemalloc
from pathlib import Path

import pytest
from memory.helpers import aged, jsonl, said, save_session, write

from inspan import BadCall
from inspan.memory.project import ProjectStore

SAVED = Path(__file__).with_name("transcripts")


@pytest.fixture
def read(store, tmp_path):
    def turns(content, **options):
        write(tmp_path, {"t.jsonl": content if isinstance(content, bytes) else jsonl(content)})
        return store.read(str(tmp_path / "t.jsonl"), **options).text.strip().split("\n\n")

    return turns


@pytest.mark.parametrize("harness", ["claude", "codex", "pi"])
def test_real_transcripts_give_each_turn_once(store, harness):
    file = SAVED / f"{harness}.jsonl"
    turns = [turn.split("]\n") for turn in store.read(str(file)).text.strip().split("\n\n")]
    roles = [label.partition(", ")[2] for label, _ in turns]
    assert roles == ["user", "tool call", "tool output", "assistant", "user", "assistant"]
    for label, text in turns:
        line = file.read_text().split("\n")[int(label.split()[1].rstrip(",")) - 1]
        assert text.split()[-1] in line


def test_claude_code_records_that_are_not_the_user(read):
    queued = {"type": "queued_command", "prompt": [{"type": "text", "text": "typed mid-turn"}]}
    records = [
        {"type": "summary", "summary": "no"},
        *(said("user", "no", **{flag: True}) for flag in ("isMeta", "isSidechain", "isCompactSummary")),
        *(said("user", text) for text in ("<command-name>/no", "<local-command-stdout>no", "[Request interrupted]")),
        {"type": "attachment", "attachment": queued | {"origin": {"kind": "task"}}},
        {"type": "attachment", "attachment": queued},
        said("user", "<system-reminder>no</system-reminder>yes"),
        said("user", "<bash-stdout>out"),
        said("assistant", [{"type": "thinking", "thinking": "no"}]),
        {"type": "user", "message": 7},
        {"type": ["unknown"]},
    ]
    assert read(records) == [
        "[line 9, user]\ntyped mid-turn",
        "[line 10, user]\nyes",
        "[line 11, tool output]\n<bash-stdout>out",
    ]


def test_codex_records_that_are_not_the_user(read):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    items = [
        message("developer", "no"),
        message("user", "<environment_context>no"),
        message("user", "# AGENTS.md instructions for no"),
        {"type": "custom_tool_call", "name": "apply_patch", "input": "patch"},
        {"type": "custom_tool_call_output", "output": [{"type": "input_text", "text": "done"}]},
    ]
    turns = read([{"type": "response_item", "payload": item} for item in items])
    assert turns == ["[line 4, tool call]\napply_patch patch", "[line 5, tool output]\ndone"]


def test_pi_leaves_out_abandoned_branches(read):
    def entry(id, parent):
        return {"type": "message", "id": id, "parentId": parent, "message": {"role": "user", "content": id}}

    tree = [entry(*pair) for pair in (("a", None), "ba", "cb", "da", "ed", "fb", "gf")]
    shell = {"type": "message", "message": {"role": "bashExecution", "command": "ls", "output": "h"}}
    turns = read([{"type": "session", "id": "s"}, *tree, {"type": "compaction", "summary": "no"}, shell])
    assert [turn.split("\n")[1] for turn in turns] == ["a", "b", "f", "g", "bash command: ls", "h"]


def test_claude_code_leaves_out_what_was_rewound_but_not_a_parallel_call_or_what_was_compacted(read):
    def record(role, id, parent, content=None):
        return said(role, content or id, uuid=id, parentUuid=parent)

    results = [record("user", id, parent, [{"type": "tool_result", "content": id}]) for id, parent in ("ec", "fd")]
    records = [record("user", "x", None), record("assistant", "y", "x"), record("user", "b", None)]
    records += [record("assistant", "c", "b"), record("assistant", "d", "c"), *results]
    records += [{"type": "system", "subtype": "compact_boundary", "uuid": "g", "parentUuid": None}]
    records += [record("user", *pair) for pair in ("hg", "ih", "ji", "kh", "lk", "mk")]
    assert "".join(turn[-1] for turn in read(records)) == "bcdefhkm"


def test_codex_leaves_out_what_was_rolled_back(read):
    def record(word):
        if word.isdigit():
            return {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": int(word)}}
        message = {"type": "message", "role": "user" if word.isupper() else "assistant", "content": word}
        return {"type": "response_item", "payload": message}

    assert "".join(turn[-1] for turn in read(list(map(record, "Xx9AaBbCc1Dd2Ee0Ff1")))) == "AaEe"


def test_damaged_lines_cost_only_themselves(read):
    def line(text):
        return json.dumps(said("user", text)).encode()

    raw = line("é\u2028x").replace(b"\\u2028", "\u2028".encode())
    lines = [line("cut")[:30], b"\0" * 99 + line("nul"), line("one") + line("two"), line("cut")[:30] + line("glued")]
    lines += [line("lone \ud83d"), raw + b"\r", b"\xff\xfe", b"[" * 10**5, line("x" * 17 * 2**20), line("last")]
    texts = [turn.split("\n")[1] for turn in read(b"\n".join(lines))]
    assert texts == ["nul", "one", "two", "glued", "lone ?", "é\u2028x", "[a line of over 16 MiB is left out]", "last"]


def test_windows_are_bounded_and_cover_every_line(cli, store):
    output = [{"type": "tool_result", "content": "start " + "x" * 400_000 + " end"}]
    records = [said("user", output), said("user", "y " * 200_000), *(said("user", "z" * 999) for _ in range(150))]
    write(cli.cwd, {"t.jsonl": jsonl(records)})
    windows = [store.read(str(cli.cwd / "t.jsonl"))]
    while windows[-1].more:
        windows.append(store.read(str(cli.cwd / "t.jsonl"), start=windows[-1].line_end + 1))
    assert [(each.line_start, each.line_end) for each in windows] == [(1, 1), (2, 2), (3, 99), (100, 152)]
    assert len(windows[0].text) < 2100 and "start x" in windows[0].text and "x end" in windows[0].text
    out = cli("memory", "read", "t.jsonl", "--from", 2).out
    assert len(out) <= 100_000 and "lines 2-2" in out and "--from 3" in out
    assert cli("memory", "read", "t.jsonl", "--json").json
    with pytest.raises(BadCall, match="only 152 lines"):
        store.read(str(cli.cwd / "t.jsonl"), start=153)


def test_a_cut_leaves_no_half_of_a_secret(read):
    output = "x" * 965 + " ghp_" + "S3cr3t" * 6 + " " + "y" * 5000
    assert "S3cr3t" not in read([said("user", [{"type": "tool_result", "content": output}])])[0]


def test_memory_does_not_grow_with_the_transcript(store, tmp_path):
    file = tmp_path / "t.jsonl"
    file.write_text(jsonl([said("user", "word " * 2000), said("assistant", "ok")]) * 3000)
    store.read(str(file))
    tracemalloc.start()
    try:
        assert store.read(str(file), start=5990).line_end == store.sessions(str(file))[0].lines == 6000
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 6
    finally:
        tracemalloc.stop()


def test_sessions_of_all_three_agents_are_found_for_this_project_alone(store, home):
    places = {
        "claude": ".claude/projects/-home-user-project/s.jsonl",
        "codex": ".codex/sessions/2026/12/25/rollout-s.jsonl",
        "pi": ".pi/agent/sessions/--home-user-project--/s.jsonl",
    }
    for harness, place in places.items():
        (home / place).parent.mkdir(parents=True)
        aged(Path(shutil.copy(SAVED / f"{harness}.jsonl", home / place)))
    save_session(home, "/home/user/project/sub", "below", "Hello")
    save_session(home, "/home/user/project-two", "beside", "Hello")
    write(home, {".claude/projects/-home-user-project/empty.jsonl": '{"type": "summary"}\n'})
    found = ProjectStore(store.path, project=Path("/home/user/project")).sessions()
    assert sorted((each.harness, each.lines) for each in found) == [
        ("claude", 1),
        ("claude", 44),
        ("codex", 28),
        ("pi", 10),
    ]


def test_live_conversations_are_left_out_unless_named(cli, store, home, monkeypatch):
    save_session(home, cli.cwd, "old", "Hello"), save_session(home, cli.cwd, "live-one", "Hello", live=True)
    reply = cli("memory", "sessions", "--json").json
    assert [each["id"] for each in reply["sessions"]] == ["old"]
    assert [each.live for each in store.sessions("live")] == [True]
    assert store.adopt() == ["old"]
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "old")
    assert store.sessions() == []
    with pytest.raises(BadCall, match="inspan memory sessions"):
        store.read("unknown")


def test_adopt_passes_over_and_never_reads(cli, store, home):
    save_session(home, cli.cwd, "s", "One", "Two")
    reply = cli("memory", "adopt", "--json").json
    assert reply == {"passed": ["s"]}
    assert store.backlog() == []
    save_session(home, cli.cwd, "s", "Three")
    [session] = store.backlog()
    assert (session.read_lines, session.passed_lines, session.unread_lines) == (0, 2, 1)


def test_coverage_is_lost_with_the_content_and_a_half_written_line_waits(cli, store, home):
    file = save_session(home, cli.cwd, "s", "One", "Two")
    store.adopt()
    file.write_text(file.read_text().replace("Two", "Owt") + '{"type": "user", "mess')
    assert [(each.lines, each.unread_lines) for each in store.sessions("s")] == [(2, 2)]


def test_what_iwe_has_read_counts(cli, store, home):
    save_session(home, cli.cwd, "s", "One", "Two", "Three")
    write(store.path, {".iwe/claude/sessions/s.yaml": "session: s\ndistilled_lines: 2\n"})
    assert [(each.read_lines, each.unread_lines) for each in store.sessions()] == [(2, 1)]
