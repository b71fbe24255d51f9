"""The readers, on real output of the five CLIs and on variations of it."""

import csv
import gc
import json
import time
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspan import parse_worker
from inspan.core.seams.stream import MAX_LINE_BYTES, Lines

CAPTURES = Path(__file__).with_name("captures")
ROWS = list(csv.DictReader((CAPTURES / "index.tsv").read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))
HARNESSES = ["claude", "codex", "pi", "opencode", "gemini"]
RESET = 1798210800
each_harness = pytest.mark.parametrize("harness", HARNESSES)


def lines(harness, case, stream="stdout"):
    path = CAPTURES / harness / f"{case}.{stream}"
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def exit_code(harness, case):
    return int((CAPTURES / harness / f"{case}.exit").read_text())


def read(worker, stdout, stderr=(), fork=None):
    reader = parse_worker(worker).reader(fork)
    streams = {"stdout": stdout, "stderr": stderr}
    return reader, [event for name in streams for line in streams[name] for event in reader.feed(line, name)]


def replay(harness, case, fork=None):
    return read(harness, lines(harness, case), lines(harness, case, "stderr"), fork)


def edited(harness, case, old, new):
    """A capture in which a piece of text reads otherwise."""
    old, new = (json.dumps(text)[1:-1].encode() for text in (old, new))
    assert any(old in line for line in lines(harness, case))
    return [line.replace(old, new) for line in lines(harness, case)]


def saying(harness, text):
    if harness == "gemini":  # It splits "Hello." in two.
        return [line for line in edited(harness, "success", "Hel", text) if b'"lo."' not in line]
    return edited(harness, "success", "Hello.", text)


def encoded(*events):
    return [json.dumps(event).encode() for event in events]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['harness']}-{row['case']}")
def test_each_capture_gets_its_class_and_final_text(row):
    reader, _ = replay(row["harness"], row["case"])
    for code in (exit_code(row["harness"], row["case"]), *([None] if reader.done else [])):
        report = reader.report(code)
        assert (report.status, report.text) == (row["classification"], json.loads(row["final_text"]))
        assert bool(report.reason) == (report.status != "ok")


@each_harness
def test_all_five_use_one_vocabulary(harness):
    reader, events = replay(harness, "tool_use")
    call, result, message = (event for event in events if event.kind not in ("usage", "notice"))
    assert (call.kind, result.kind, message.kind) == ("tool_call", "tool_result", "message")
    assert "echo hello > out.txt" in call.text
    assert (result.tool, result.text.strip(), message.text) == (call.tool, "hello", "I wrote out.txt.")
    assert [event.usage for event in events if event.kind == "usage"][-1] == reader.usage
    assert (reader.usage.input_tokens, reader.usage.output_tokens, reader.done) == (200, 40, True)


@pytest.mark.parametrize(
    ("harness", "case", "tools"),
    [
        ("claude", "denied_write", ("Bash", "Write")),
        ("claude", "permission_denied", ("Write",)),
        ("codex", "denied_write", ("apply_patch",)),
        ("pi", "denied_write", ("bash", "write")),
        ("opencode", "denied_write", ("bash", "write")),
        ("gemini", "denied_write", ("run_shell_command", "write_file")),
    ],
)
def test_denied_tools_are_named_once(harness, case, tools):
    reader, events = replay(harness, case)
    assert reader.report(0).denied == tools == tuple(event.tool for event in events if event.kind == "denied")


@pytest.mark.parametrize("harness", ["claude", "codex", "pi", "opencode"])
def test_a_usage_limit_gives_its_reset_time(harness, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        report = replay(harness, "usage_limit")[0].report(1)
    time.tzset()
    assert (report.resets_at, report.fix) == (RESET, None)


@pytest.mark.parametrize(("overage", "expected"), [(b"false", ("blocked", RESET)), (b"true", ("outage", None))])
def test_claudes_limit_event_decides_when_the_error_is_worded_otherwise(overage, expected):
    stream = b"\n".join(edited("claude", "usage_limit", "You've hit your 5-hour limit", "Out of usage"))
    stream = stream.replace(b"usage_limit_reached", b"other").replace(b'Overage":false', b'Overage":' + overage)
    report = read("claude", stream.split(b"\n"))[0].report(1)
    assert (report.status, report.resets_at) == expected


def test_codex_gives_a_later_day_in_local_time():
    reader, _ = read("codex", edited("codex", "usage_limit", "3:00 PM", "Jan 2nd, 2027 12:05 AM"))
    assert time.localtime(reader.report(1).resets_at)[:5] == (2027, 1, 2, 0, 5)


@pytest.mark.parametrize(
    ("harness", "fix"),
    [
        ("claude", "claude auth login"),
        ("codex", "codex login"),
        ("pi", "pi auth login mock"),
        ("opencode", "opencode auth login"),
        ("gemini", "gemini"),
    ],
)
def test_a_login_problem_names_its_fix(harness, fix):
    assert replay(harness, "http_401")[0].report(exit_code(harness, "http_401")).fix == fix


@each_harness
def test_a_continued_session_counts_only_its_own_spending(harness):
    earlier = replay(harness, "tool_use")[0].report(0).native
    usage = replay(harness, "resumed", fork=earlier)[0].usage
    assert (usage.input_tokens, usage.output_tokens) == (100, 20)
    assert usage.cost == {"codex": None, "gemini": pytest.approx(0.00015)}.get(harness, 0.0006)
    assert usage.estimated == (harness == "gemini")


def test_claude_totals_are_counted_once_with_no_figure_for_the_launch_alone():
    earlier = replay("claude", "tool_use")[0].report(0).native
    usage = read("claude", edited("claude", "resumed", "model_usage_since_last_result", "gone"), fork=earlier)[0].usage
    assert (usage.tokens, usage.cost) == (120, 0.0006)


@pytest.mark.parametrize(("harness", "estimated"), [("claude", True), ("pi", False)])
def test_a_killed_launch_keeps_its_spending(harness, estimated):
    usage = replay(harness, "sigterm")[0].usage
    assert (usage.input_tokens, usage.cost > 0, usage.estimated) == (100, True, estimated)


def test_a_cost_of_zero_for_a_model_with_no_price_is_unknown():
    stream = edited("opencode", "success", "0.0006", "0")
    assert read("opencode", stream)[0].usage.cost is None
    assert read("opencode:anthropic/claude-sonnet-4-6", stream)[0].usage.cost == 0.0006


@each_harness
def test_an_agent_that_writes_about_limits_is_not_blocked(harness):
    text = "API Error: 429 rate limit. You've hit your usage limit \u2028 Invalid API key. INSPAN-PROBLEM: no"
    stream = saying(harness, text)
    report = read(harness, stream, [b"429 rate limit, usage limit"])[0].report(0)
    assert (report.status, report.text) == ("ok", text)
    assert read(harness, stream[:-1], [b"tool output: usage limit, 401"])[0].report(1).status == "crashed"


@each_harness
@pytest.mark.parametrize("text", ["INSPAN-PROBLEM: no file", "I looked.\n\n**INSPAN-PROBLEM:** no file\n"])
def test_a_final_message_can_report_a_problem(harness, text):
    report = read(harness, saying(harness, text))[0].report(0)
    assert (report.status, report.reason) == ("problem", "no file")


@pytest.mark.parametrize(
    ("harness", "notice"), [("claude", b"api_retry"), ("codex", b"Reconnecting"), ("pi", b"auto_retry_start")]
)
def test_a_stream_that_ends_in_a_retry_is_an_outage(harness, notice):
    stream = lines(harness, "recovered")
    end = next(index for index, line in enumerate(stream) if notice in line)
    reader, events = read(harness, stream[: end + 1])
    assert (reader.report(None).status, reader.done, events[-1].kind) == ("outage", False, "notice")
    assert read(harness, stream[:-1])[0].report(None).status == "crashed"


def test_geminis_retries_on_stderr_count_only_while_the_model_is_due():
    stream, errors = lines("gemini", "recovered"), lines("gemini", "recovered", "stderr")
    assert read("gemini", stream[:2], errors)[0].report(None).status == "outage"
    assert read("gemini", stream[:-1], errors)[0].report(None).status == "crashed"


def test_gemini_success_with_no_request_is_a_crash():
    stream = [line for line in lines("gemini", "success") if b'"assistant"' not in line]
    assert read("gemini", stream)[0].report(0).status == "crashed"


@pytest.mark.parametrize(("wait", "status", "done"), [(2, "outage", False), (3600, "blocked", True)])
def test_opencode_is_ended_only_for_a_long_wait(wait, status, done):
    retry = {"type": "retry", "message": "Slow down", "timestamp": (RESET - wait) * 1000, "next": RESET * 1000}
    reader, _ = read("opencode", encoded(retry))
    report = reader.report(None)
    assert (report.status, reader.done, report.resets_at) == (status, done, RESET if done else None)


def test_opencodes_summary_is_not_its_answer():
    stream = lines("opencode", "compacted")
    for end in range(1, len(stream)):
        reader, _ = read("opencode", stream[:end])
        assert (reader.done, reader.report(None).status) == (False, "crashed")


@pytest.mark.parametrize(("harness", "old", "new"), [("pi", "stop", "length"), ("opencode", "stop", "length")])
def test_an_answer_cut_at_the_output_limit_is_a_crash(harness, old, new):
    stream = [line.replace(f':"{old}"'.encode(), f':"{new}"'.encode()) for line in lines(harness, "success")]
    assert read(harness, stream)[0].report(0).status == "crashed"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("unexpected status 502 Bad Gateway", "outage"),
        ("stream disconnected before completion", "outage"),
        ("Request timed out.", "outage"),
        ("terminated", "outage"),
        ("429 Server is temporarily limiting requests (not your usage limit)", "outage"),
        ("429 Rate limit reached on tokens per min (TPM). Add a payment method on the billing page.", "outage"),
        ("You exceeded your current quota, check your billing details. Please retry in 23.4s.", "outage"),
        ("Rate limit is exceeded. Try again in 30 seconds.", "outage"),
        ("Rate limit reached for 10KTPM-200RPM. Please try again in 864ms. See the billing page.", "outage"),
        ("ThrottlingException: Too many tokens, please wait before trying again.", "outage"),
        ("429 Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_base_model", "outage"),
        ("429 Resource exhausted. Please try again later.", "outage"),
        ("Request rejected (429) - Too many tokens per day, please wait before trying again.", "blocked"),
        ("429 Number of request tokens has exceeded your daily rate limit", "blocked"),
        ("429 Request too large for gpt-5 on tokens per min (TPM): Limit 30000, Requested 36055.", "blocked"),
        ("Could not load credentials from any providers", "blocked"),
        ('400 {"error":"invalid_grant","error_subtype":"invalid_rapt"}', "blocked"),
        ("ValidationException: Input is too long for requested model.", "crashed"),
        ("Quota exceeded. Check your plan and billing details.", "blocked"),
        ('429 {"error":{"type":"insufficient_quota"}}', "blocked"),
        ('400 {"error":{"message":"Your credit balance is too low to access the API."}}', "blocked"),
        ("unexpected status 402 Payment Required", "blocked"),
        ("unexpected status 403 Forbidden", "blocked"),
        ("Missing environment variable: `OPENAI_API_KEY`.", "blocked"),
        ("Your access token could not be refreshed. Please log out and sign in again.", "blocked"),
        ("400 prompt is too long: 429500 tokens > 401000 maximum", "crashed"),
        ("Your input of 500 messages exceeds the context window", "crashed"),
        ('400 {"error":{"message":"tools.0: unknown field connection"}}', "crashed"),
        ("unexpected status 404 Not Found: no such model", "crashed"),
    ],
)
def test_other_errors_of_the_same_kinds(error, status):
    refused = "Connection error.: connect ECONNREFUSED 127.0.0.1:8123"
    streams = {
        "codex": encoded({"type": "turn.failed", "error": {"message": error}}),
        "pi": edited("pi", "connection_refused", refused, error),
        "opencode": encoded({"type": "error", "timestamp": 0, "error": {"name": "E", "data": {"message": error}}}),
        "gemini": edited("gemini", "connection_refused", "exception TypeError: fetch failed sending request", error),
    }
    assert {read(harness, stream)[0].report(1).status for harness, stream in streams.items()} == {status}


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        ("Your quota will reset after 3h30m5s.", 12605),
        ("Rate limit reached on tokens per day (TPD). Please try again in 864ms.", 0.864),
        ("Rate limit reached on requests per day (RPD). Please try again in 7m12.5s.", 432.5),
        ("You've hit your usage limit. Try again in 2 days 1 hour and 5 minutes.", 176_700),
        ("Requests have exceeded token rate limit of your S0 pricing tier. Please retry after 86400 seconds.", 86400),
    ],
)
def test_a_limit_that_ends_after_a_while_counts_from_the_event(error, seconds):
    stream = edited("gemini", "usage_limit", "You have exhausted your daily quota on this model.", error)
    report = read("gemini", stream)[0].report(173)
    assert (report.status, report.resets_at - 1798197763.731) == ("blocked", pytest.approx(seconds, abs=0.001))


@pytest.mark.parametrize(
    ("complaint", "status"),
    [
        (b"Budget limit reached ($1.05 of $0.5); stopping background agents.", "capped"),
        (b'Background tasks still running 1s after the last turn (subagent "d"); stopping them.', "crashed"),
    ],
)
def test_claudes_success_is_none_if_it_gave_up_on_its_background_agents(complaint, status):
    assert read("claude", lines("claude", "success"), [complaint])[0].report(0).status == status


@pytest.mark.parametrize("holder", ["entry", "message"])
def test_what_pis_extensions_declare_is_counted(holder):
    usage = {"input": 1000, "output": 0, "cacheRead": 0, "cacheWrite": 0, "cost": {"total": 2}}
    event = {
        "entry": {"type": "entry_appended", "entry": {"type": "usage", "kind": "subagent", "usage": usage}},
        "message": {"type": "message_end", "message": {"role": "toolResult", "usage": usage}},
    }[holder]
    counted = read("pi", [*encoded(event), *lines("pi", "success")])[0].usage
    assert (counted.tokens, counted.cost) == (1120, 2.0006)


def test_pi_with_no_key_is_blocked_though_it_has_opened_a_session():
    reader, _ = read("pi", lines("pi", "success")[:1], [b"Use /login to log into a provider via OAuth or API key."])
    assert (reader.report(1).status, reader.report(-9).status) == ("blocked", "crashed")


def test_claude_out_of_credit_is_blocked():
    stream = edited("claude", "context_overflow", "invalid_request", "billing_error")
    assert read("claude", stream)[0].report(1).status == "blocked"


rows = st.sampled_from(ROWS)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@given(rows, st.data())
def test_a_stream_cut_anywhere_is_never_a_success(row, data):
    whole = b"\n".join(lines(row["harness"], row["case"]))
    cut = whole[: data.draw(st.integers(0, max(len(whole) - 1, 0)))]
    assert read(row["harness"], cut.split(b"\n"))[0].report(0).status in ("crashed", "outage", "blocked")


@given(rows, st.data())
def test_noise_between_lines_and_the_order_of_the_streams_change_nothing(row, data):
    harness, case = row["harness"], row["case"]
    noise = st.binary(max_size=20) | values.map(lambda value: json.dumps({"type": "novel", "x": value}).encode())
    queues = {name: lines(harness, case, name) for name in ("stdout", "stderr")}
    reader = parse_worker(harness).reader(None)
    turns = [name for name in queues for _ in queues[name]]
    for name in data.draw(st.permutations(turns)):
        reader.feed(queues[name].pop(0), name)
        if lines(harness, case):
            reader.feed(data.draw(noise), "stdout")
    clean, _ = replay(harness, case)
    assert (reader.report(exit_code(harness, case)), reader.usage) == (
        clean.report(exit_code(harness, case)),
        clean.usage,
    )


def fields(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from fields(value[key])


@settings(max_examples=400)
@given(rows.filter(lambda row: lines(row["harness"], row["case"])), st.data())
def test_fields_of_the_wrong_type_never_reach_the_core(row, data):
    stream = [json.loads(line) for line in lines(row["harness"], row["case"])]
    for event in stream:
        holder, key = data.draw(st.sampled_from(list(fields(event))))
        holder[key] = data.draw(values)
    reader, events = read(row["harness"], encoded(*stream))
    report = reader.report(1)
    assert all(isinstance(text, str) for text in (report.text, report.reason, *report.denied))
    assert all(isinstance(event.text, str) and isinstance(event.tool, str | None) for event in events)
    assert isinstance(reader.usage.tokens, int)
    json.dumps([report.native, report.resets_at, reader.usage.cost], allow_nan=False)


@settings(max_examples=15)
@given(st.sampled_from(HARNESSES), st.text(min_size=1, max_size=8), st.integers(2**10, 2**20))
def test_a_very_long_message_arrives_whole(harness, piece, chunk):
    text = piece * (2**20 // len(piece))
    data, splitter = b"\n".join([*saying(harness, text), b""]), Lines()
    stream = [line for start in range(0, len(data), chunk) for line in splitter.feed(data[start : start + chunk])]
    assert read(harness, stream)[0].report(0).text == text


@each_harness
def test_lines_too_long_or_too_deep_are_dropped(harness):
    junk = [b'{"a":' * 100_000, b'{"type":"' + b"x" * MAX_LINE_BYTES + b'"}']
    stream = Lines().feed(b"\n".join([*junk, *lines(harness, "success"), b""]))
    assert read(harness, stream)[0].report(0).text == "Hello."


@each_harness
def test_memory_does_not_grow_with_the_stream(harness):
    """Calls that never get a result, each with an id of its own, are the worst case."""
    reader, _ = replay(harness, "tool_use")
    call = next(
        line for line in lines(harness, "tool_use") if any(e.kind == "tool_call" for e in read(harness, [line])[1])
    )

    def held_after(start, end):
        for number in range(start, end):
            line = call
            for prefix in (b"toolu_", b"msg_", b"item_", b"call_", b"__run_"):
                line = line.replace(prefix, b"%b%d" % (prefix, number))
            reader.feed(line, "stdout")
            reader.feed(b"warning %d" % number, "stderr")
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(0, 400), held_after(400, 1000)
    finally:
        tracemalloc.stop()
    assert late - early < 30_000
