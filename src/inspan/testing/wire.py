"""A scripted turn in the wire formats of the four model APIs."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Callable, Iterator

from inspan.testing.request import Api, Json, Request
from inspan.testing.turn import Turn, tool_call

_ANTHROPIC_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def whole(request: Request, turn: Turn) -> Json:
    """The answer as one document."""
    return _FORMATS[request.api][0](request, turn)


def stream(request: Request, turn: Turn) -> Iterator[Json]:
    """The answer as server-sent events."""
    document, events = _FORMATS[request.api]
    return events(document(request, turn))


def failure(api: Api, turn: Turn) -> tuple[int, dict[str, str], Json]:
    """Status, headers and body."""
    if turn.limit_until is not None:
        return 429, *_usage_limit(api, int(turn.limit_until))
    status = turn.status or 500
    message = turn.text or f"Scripted failure {status}"
    if api == "anthropic":
        error = {"type": _ANTHROPIC_ERRORS.get(status, "api_error"), "message": message}
        return status, {}, {"type": "error", "error": error}
    return status, {}, {"error": {"code": status if api == "gemini" else None, "message": message}}


def _usage_limit(api: Api, until: int) -> tuple[dict[str, str], Json]:
    wait = {"retry-after": str(max(1, until - int(time.time())))}
    if api == "gemini":
        quota = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
        error = {"code": 429, "message": "You exceeded your current quota.", "status": "RESOURCE_EXHAUSTED"}
        return {}, {"error": {**error, "details": [quota]}}
    if api == "anthropic":
        window = {"status": "rejected", "reset": str(until), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in window.items()}
        return wait | headers, {"type": "error", "error": {"type": "rate_limit_error", "message": "Limit reached"}}
    error = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": until}
    return wait, {"error": {**error, "plan_type": "plus"}}


def _id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex}"


def _anthropic(request: Request, turn: Turn) -> Json:
    blocks: list[Json] = [] if turn.text is None else [{"type": "text", "text": turn.text}]
    if call := tool_call(turn, request.harness):
        blocks.append({"type": "tool_use", "id": _id("toolu"), "name": call[0], "input": dict(call[1])})
    return {
        "type": "message",
        "id": _id("msg"),
        "model": request.model,
        "role": "assistant",
        "content": blocks,
        "stop_reason": "tool_use" if call else "end_turn",
        "usage": {"input_tokens": turn.input_tokens, "output_tokens": turn.output_tokens},
    }


def _anthropic_events(message: Json) -> Iterator[Json]:
    # As in the real API, the output count is a placeholder until the message ends.
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _responses(request: Request, turn: Turn) -> Json:
    items: list[Json] = []
    if turn.text is not None:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        items.append({"type": "message", "id": _id("msg"), "role": "assistant", "content": content})
    if call := tool_call(turn, request.harness):
        namespace, _, name = call[0].rpartition(".")
        function = {"name": name, "arguments": json.dumps(dict(call[1]))} | (
            {"namespace": namespace} if namespace else {}
        )
        items.append({"type": "function_call", "id": _id("fc"), "call_id": _id("call"), **function})
    usage = {
        "input_tokens": turn.input_tokens,
        "output_tokens": turn.output_tokens,
        "total_tokens": turn.input_tokens + turn.output_tokens,
    }
    return {
        "object": "response",
        "id": _id("resp"),
        "created_at": int(time.time()),
        "model": request.model,
        "status": "completed",
        "output": [item | {"status": "completed"} for item in items],
        "usage": usage,
    }


def _responses_events(response: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        where = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            part = item["content"][0]
            yield {"type": "response.output_item.added", **where, "item": item | {"content": []}}
            yield {"type": "response.content_part.added", **where, "content_index": 0, "part": part | {"text": ""}}
            yield {"type": "response.output_text.delta", **where, "content_index": 0, "delta": part["text"]}
        else:
            yield {"type": "response.output_item.added", **where, "item": item | {"arguments": ""}}
            yield {"type": "response.function_call_arguments.delta", **where, "delta": item["arguments"]}
        yield {"type": "response.output_item.done", **where, "item": item}
    yield {"type": "response.completed", "response": response}


def _chat(request: Request, turn: Turn) -> Json:
    message: Json = {"role": "assistant", "content": turn.text}
    if call := tool_call(turn, request.harness):
        function = {"name": call[0], "arguments": json.dumps(dict(call[1]))}
        message["tool_calls"] = [{"index": 0, "id": _id("call"), "type": "function", "function": function}]
    usage = {
        "prompt_tokens": turn.input_tokens,
        "completion_tokens": turn.output_tokens,
        "total_tokens": turn.input_tokens + turn.output_tokens,
    }
    reason = turn.finish_reason or ("tool_calls" if call else "stop")
    return {
        "object": "chat.completion",
        "id": _id("chatcmpl"),
        "created": int(time.time()),
        "model": request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": usage,
    }


def _chat_events(completion: Json) -> Iterator[Json]:
    (choice,) = completion["choices"]
    chunk = completion | {"object": "chat.completion.chunk"}
    yield chunk | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}], "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}


def _gemini(request: Request, turn: Turn) -> Json:
    parts: list[Json] = [] if turn.text is None else [{"text": turn.text}]
    if call := tool_call(turn, request.harness):
        parts.append({"functionCall": {"name": call[0], "args": dict(call[1])}})
    usage = {
        "promptTokenCount": turn.input_tokens,
        "candidatesTokenCount": turn.output_tokens,
        "totalTokenCount": turn.input_tokens + turn.output_tokens,
    }
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return {"modelVersion": request.model, "candidates": [candidate], "usageMetadata": usage}


def _gemini_events(response: Json) -> Iterator[Json]:
    (candidate,) = response["candidates"]
    yield {"candidates": [{"index": 0, "content": candidate["content"]}]}
    yield response | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]}


_FORMATS: dict[Api, tuple[Callable[[Request, Turn], Json], Callable[[Json], Iterator[Json]]]] = {
    "anthropic": (_anthropic, _anthropic_events),
    "responses": (_responses, _responses_events),
    "chat": (_chat, _chat_events),
    "gemini": (_gemini, _gemini_events),
}
