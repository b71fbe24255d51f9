import pytest
from ask.project import session_of
from rlm.model import WORKER, all_text, rlm_env, step, submit
from workspace.folders import write

from inspan import BadCall, parse_worker, runs
from inspan.testing import ModelServer, Turn


def ask(cli, script, *flags, code=0, env=None):
    with ModelServer(script) as server:
        return cli("ask", *flags, env=rlm_env(server) | (env or {}), code=code), server.requests


def test_its_name_spells_every_setting():
    worker = parse_worker("rlm:openai/gpt-5+ollama/qwen3:8b")
    assert parse_worker(worker.name) == worker
    assert worker.identity != parse_worker("rlm:openai/gpt-5").identity
    for text in ("rlm", "rlm:a+", "rlm:+b", "rlm:a+b+c", "rlm:--flag"):
        with pytest.raises(BadCall, match="needs a model"):
            parse_worker(text)


@pytest.mark.full
def test_it_works_by_writing_python_and_sends_sub_queries_to_the_sub_model(cli):
    write(cli.cwd, {"argparse.py": "raise SystemExit('the project stood in for the standard library')"})
    script = [step("open('answer.txt', 'w').write(llm_query('a sub-query'))"), "forty-two", submit("Written.")]
    prompt = f"{'before ' * 300}the {{middle}} of the task{' after' * 300}"
    flags = ("--worker", "rlm", "--lm", "openai/gpt-4o", "--sub-lm", "openai/gpt-4o-mini", "--verbose", "--json")
    done, requests = ask(cli, script, "-p", prompt, *flags)

    assert [request.model for request in requests] == ["gpt-4o", "gpt-4o-mini", "gpt-4o"]
    assert "the {middle} of the task" in all_text(requests[0])
    assert (cli.cwd / "answer.txt").read_text() == "forty-two"
    assert (done.json["response"], done.json["changed_files"]) == ("Written.", ["answer.txt"])
    usage = done.json["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["iterations"]) == (300, 60, 2) and usage["cost"] > 0
    assert "tool call python: open('answer.txt'" in done.err
    assert runs.find(session_of(done)).settings.worker == "rlm:openai/gpt-4o+openai/gpt-4o-mini"


@pytest.mark.full
@pytest.mark.parametrize(
    ("last", "response"), [("<response>\nSo far.\n</response>", "So far."), (Turn(status=400), "The next step.")]
)
def test_running_out_of_iterations_is_a_cap_not_a_success(cli, last, response):
    script = [step("1 / 0"), step("print(2)"), last]
    done, requests = ask(cli, script, "-p", "go", "--worker", WORKER, "--max-iterations", "2", "--json", code=2)
    assert (done.json["status"], done.json["response"]) == ("max_iterations", response)
    assert "ZeroDivisionError" in all_text(requests[1])
    assert [launch["outcome"] for launch in runs.find(session_of(done)).launches()] == ["capped"]


@pytest.mark.full
@pytest.mark.parametrize(
    ("turn", "env", "outcome"),
    [
        (Turn(status=500), {}, "outage"),
        (Turn(status=401), {}, "blocked"),
        ("unreached", {"OPENAI_API_KEY": ""}, "blocked"),
        (submit("INSPAN-PROBLEM: no database"), {}, "problem"),
    ],
)
def test_a_failure_is_told_apart_by_its_cause(cli, turn, env, outcome):
    done, _ = ask(cli, turn, "-p", "go", "--worker", WORKER, env=env, code=1)
    assert [launch["outcome"] for launch in runs.find(session_of(done)).launches()] == [outcome]


@pytest.mark.full
def test_sub_queries_are_stopped_at_the_limit_within_their_step(cli):
    queries = step("import time\nllm_query('a sub-query')\ntime.sleep(600)")
    script = [queries, Turn("dear", output_tokens=5000)]
    _, requests = ask(cli, script, "-p", "Work.", "--worker", WORKER, "--max-tokens", "1000", code=2)
    assert len(requests) == 2
