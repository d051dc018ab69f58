"""The wire formats of the scripted model: Anthropic Messages, OpenAI Responses and Gemini. No I/O."""

import json
import math
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from rig.tools import Call

Json = dict[str, Any]

INPUT_TOKENS = 1200
OUTPUT_TOKENS = 20
FAILURE = "scripted failure"
_SCHEMAS = ("input_schema", "parameters", "parametersJsonSchema")


@dataclass(frozen=True)
class Request:
    path: str
    model: str
    system: str
    user_texts: list[str]  # One per user message with text, oldest first, with whatever the agent added.
    prompt: str  # The newest of them. Empty for a tool's result, and for a side request such as one for a title.
    key: str
    tools: dict[str, list[str]]  # Each with the arguments that it requires.
    body: Json = field(repr=False)


@dataclass(frozen=True)
class Response:
    status: int
    body: Json | Iterator[Json]  # One document, or server-sent events.
    headers: dict[str, str] = field(default_factory=dict)


class Api(Protocol):
    def read(self, path: str, headers: dict[str, str], body: Json) -> Request: ...
    def answer(self, request: Request, words: Iterable[str], thought: str) -> Response: ...
    def call(self, request: Request, call: Call) -> Response: ...
    def failure(self, status: int) -> Response: ...
    def usage_limit(self, reset: int) -> Response: ...


def api_for(path: str) -> Api | None:
    apis: dict[str, Api] = {"/messages": Anthropic(), "/responses": OpenAI(), "generatecontent": Gemini()}
    return next((api for part, api in apis.items() if part in path.lower()), None)


def _text(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content or [] if "text" in part)


def _tools(declared: Iterable[Json], prefix: str = "") -> dict[str, list[str]]:
    schemas = {tool.get("name", ""): next(filter(None, map(tool.get, _SCHEMAS)), {}) for tool in declared}
    return {prefix + name: schema.get("required", []) for name, schema in schemas.items()}


def _key(headers: dict[str, str]) -> str:
    bearer = headers.get("authorization", "").removeprefix("Bearer ")
    return headers.get("x-api-key") or headers.get("x-goog-api-key") or bearer


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _seconds_until(reset: int) -> int:
    return math.ceil(reset - time.time())


class Anthropic:
    """Most agents."""

    def read(self, path: str, headers: dict[str, str], body: Json) -> Request:
        texts = [_text(message["content"]) for message in body["messages"] if message["role"] == "user"]
        tools = _tools(body.get("tools", []))
        prompt = texts[-1] if tools.keys() - {"session_title"} else ""
        system = _text(body.get("system"))
        return Request(path, body["model"], system, list(filter(None, texts)), prompt, _key(headers), tools, body)

    def answer(self, request: Request, words: Iterable[str], thought: str) -> Response:
        if not request.body.get("stream"):
            content = [{"type": "text", "text": "".join(words)}]
            return Response(200, self._message(request) | {"content": content, "stop_reason": "end_turn"})
        blocks: list[tuple[Json, Iterable[Json]]] = []
        if thought:
            deltas = [{"type": "thinking_delta", "thinking": thought}, {"type": "signature_delta", "signature": "c2ln"}]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        blocks.append(({"type": "text", "text": ""}, ({"type": "text_delta", "text": word} for word in words)))
        return Response(200, self._stream(request, blocks, "end_turn"))

    def call(self, request: Request, call: Call) -> Response:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        return Response(200, self._stream(request, [(block, [delta])], "tool_use"))

    def failure(self, status: int) -> Response:
        return Response(status, {"type": "error", "error": {"type": "invalid_request_error", "message": FAILURE}})

    def usage_limit(self, reset: int) -> Response:
        message = "This request would exceed your account's rate limit. Please try again later."
        headers = {
            "retry-after": str(_seconds_until(reset)),
            "x-should-retry": "false",
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": str(reset),
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-5h-status": "rejected",
            "anthropic-ratelimit-unified-5h-reset": str(reset),
            "anthropic-ratelimit-unified-5h-utilization": "1.0",
        }
        return Response(429, {"type": "error", "error": {"type": "rate_limit_error", "message": message}}, headers)

    def _message(self, request: Request) -> Json:
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
        identity = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": request.model}
        return identity | {"content": [], "usage": usage}

    def _stream(self, request: Request, blocks: list[tuple[Json, Iterable[Json]]], stop: str) -> Iterator[Json]:
        yield {"type": "message_start", "message": self._message(request)}
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}


class OpenAI:
    """Codex and Cline."""

    def read(self, path: str, headers: dict[str, str], body: Json) -> Request:
        items = body["input"]
        texts = [_text(item["content"]) for item in items if item.get("role") == "user"]
        rules = [_text(item["content"]) for item in items if item.get("role") in ("developer", "system")]
        tools = _tools(body.get("tools", []))
        for group in body.get("tools", []):
            tools |= _tools(group.get("tools", []), f"{group.get('name')}.")
        prompt = texts[-1] if tools and items[-1].get("role") == "user" else ""
        system = "\n".join([body.get("instructions", ""), *rules])
        return Request(path, body["model"], system, list(filter(None, texts)), prompt, _key(headers), tools, body)

    def answer(self, request: Request, words: Iterable[str], thought: str) -> Response:
        return Response(200, self._stream(request, self._message(words, thought)))

    def call(self, request: Request, call: Call) -> Response:
        arguments = json.dumps(call.arguments)
        namespace, _, name = call.tool.rpartition(".")
        item = {"type": "function_call", "id": _new_id("fc"), "call_id": _new_id("call"), "name": name}
        item |= {"arguments": arguments, "status": "completed"}
        if namespace:
            item["namespace"] = namespace
        events = [{"type": f"response.output_item.{step}", "item": item} for step in ("added", "done")]
        return Response(200, self._stream(request, events))

    def failure(self, status: int) -> Response:
        return Response(status, {"error": {"type": "invalid_request_error", "message": FAILURE}})

    def usage_limit(self, reset: int) -> Response:
        error = {
            "type": "usage_limit_reached",
            "message": "The usage limit has been reached",
            "plan_type": "plus",
            "resets_at": reset,
            "resets_in_seconds": _seconds_until(reset),
        }
        headers = {
            "x-codex-primary-used-percent": "100.0",
            "x-codex-primary-window-minutes": "300",
            "x-codex-primary-reset-at": str(reset),
        }
        return Response(429, {"error": error}, headers)

    def _message(self, words: Iterable[str], thought: str) -> Iterator[Json]:
        if thought:
            item: Json = {"type": "reasoning", "id": _new_id("rs"), "summary": []}
            yield {"type": "response.output_item.added", "item": item}
            yield {"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": thought}
            summary = [{"type": "summary_text", "text": thought}]
            yield {"type": "response.output_item.done", "item": item | {"summary": summary}}
        item = {"type": "message", "role": "assistant", "id": _new_id("msg"), "content": []}
        yield {"type": "response.output_item.added", "item": item}
        said = []
        for word in words:
            said.append(word)
            yield {"type": "response.output_text.delta", "delta": word}
        content = [{"type": "output_text", "text": "".join(said)}]
        yield {"type": "response.output_item.done", "item": item | {"content": content}}

    def _stream(self, request: Request, events: Iterable[Json]) -> Iterator[Json]:
        response = {"id": _new_id("resp"), "created_at": int(time.time()), "model": request.model}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
        yield {"type": "response.created", "response": response}
        place = {"output_index": -1}
        for event in events:
            if event["type"] == "response.output_item.added":
                place = {"output_index": place["output_index"] + 1, "item_id": event["item"]["id"]}
            yield event | place
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class Gemini:
    """Gemini CLI."""

    def read(self, path: str, headers: dict[str, str], body: Json) -> Request:
        texts = [_text(content["parts"]) for content in body["contents"] if content.get("role") == "user"]
        tools = _tools(tool for group in body.get("tools", []) for tool in group.get("functionDeclarations", []))
        model = path.rpartition("/")[2].partition(":")[0]
        system = _text(body.get("systemInstruction", {}).get("parts"))
        prompt = texts[-1] if tools else ""
        return Request(path, model, system, list(filter(None, texts)), prompt, _key(headers), tools, body)

    def answer(self, request: Request, words: Iterable[str], thought: str) -> Response:
        if ":streamGenerateContent" not in request.path:
            return Response(200, self._last({"text": "".join(words)}))
        return Response(200, self._stream(words, thought))

    def call(self, request: Request, call: Call) -> Response:
        return Response(200, iter([self._last({"functionCall": {"name": call.tool, "args": call.arguments}})]))

    def failure(self, status: int) -> Response:
        return Response(status, {"error": {"code": status, "message": FAILURE, "status": "INVALID_ARGUMENT"}})

    def usage_limit(self, reset: int) -> Response:
        kind = "type.googleapis.com/google.rpc."
        details = [
            {"@type": kind + "QuotaFailure", "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]},
            {"@type": kind + "RetryInfo", "retryDelay": f"{_seconds_until(reset)}s"},
        ]
        error = {"code": 429, "message": "You exceeded your current quota.", "status": "RESOURCE_EXHAUSTED"}
        return Response(429, {"error": error | {"details": details}})

    def _stream(self, words: Iterable[str], thought: str) -> Iterator[Json]:
        if thought:
            yield {"candidates": [{"content": {"role": "model", "parts": [{"text": thought, "thought": True}]}}]}
        for word in words:
            yield {"candidates": [{"content": {"role": "model", "parts": [{"text": word}]}}]}
        yield self._last({"text": ""})

    def _last(self, part: Json) -> Json:
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}
