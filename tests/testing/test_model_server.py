"""The server's own rules. That the real CLIs accept its streams is shown in tests/harness."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead

import pytest

from inspan import BadCall
from inspan.testing import ModelServer, Turn, agent_env

PROMPT = {"role": "user", "content": "Hi."}
CALLS = {
    "/v1/messages": {"messages": [PROMPT, {"role": "user", "content": [{"type": "tool_result", "content": "42"}]}]},
    "/v1/responses": {"input": [PROMPT, {"type": "function_call_output", "output": "42"}]},
    "/v1/chat/completions": {"messages": [PROMPT, {"role": "tool", "content": "42"}]},
    "/v1beta/models/m:generateContent": {
        "contents": [
            {"role": "user", "parts": [{"text": "Hi."}]},
            {"role": "user", "parts": [{"functionResponse": {"response": {"output": "42"}}}]},
        ]
    },
}


def post(server, path="/v1/messages", **body):
    with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
        connection.request("POST", path, json.dumps(body))
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.mark.parametrize("path", CALLS)
def test_a_function_sees_every_api_alike_and_its_list_follows_the_conversation(path):
    with ModelServer(lambda request: ["before", f"{request.prompt} gave {request.results}"]) as server:
        assert "Hi. gave ['42']" in post(server, path, **CALLS[path])[1]


def test_a_list_is_served_in_order_and_its_last_turn_repeats():
    with ModelServer([Turn(status=503), "Fine."]) as server:
        assert post(server, "/v1/messages/count_tokens")[0] == 200
        assert post(server, "/elsewhere")[0] == 404
        assert [post(server)[0] for _ in range(3)] == [503, 200, 200]
        server.play([Turn(status=401), "Fine."])
        assert post(server)[0] == 401
    assert len(server.requests) == 4


def test_a_cut_stream_breaks_and_a_hung_one_ends_with_the_server():
    with ThreadPoolExecutor() as pool:
        with ModelServer([Turn("Half", cut=True), Turn(hang=True)]) as server:
            with pytest.raises(IncompleteRead):
                post(server, stream=True)
            hung = pool.submit(post, server)
            server.wait_for_requests(2)
            assert not hung.done()
        assert isinstance(hung.exception(), ConnectionError)


def test_an_error_in_the_script_reaches_the_test():
    with pytest.raises(ZeroDivisionError), ModelServer(lambda request: 1 / 0) as server:
        assert post(server)[0] == 400


@pytest.mark.parametrize("fields", [{}, {"shell": "ls", "status": 500}])
def test_a_turn_does_one_thing(fields):
    with pytest.raises(BadCall):
        Turn(**fields)


def test_the_environment_takes_nothing_from_ours(tmp_path, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "PATH", "HOME"):
        monkeypatch.setenv(name, "ours")
    with ModelServer() as server:
        environment = agent_env(tmp_path, server, "/clis")
    assert not any("ours" in value for value in environment.values())
    assert (environment["HOME"], environment["PATH"].split(":")[0]) == (str(tmp_path), "/clis")
