"""What Claude Code's hooks and status line say."""

import json

from byre.agents.adapter import Message
from byre.agents.claude import requests
from byre.agents.claude.messages import WINDOWS, input_tokens
from byre.agents.shapes import count, items, number, table, text
from byre.model.facts import (
    Background,
    Conversation,
    Fact,
    RequestOpened,
    Settings,
    Settlement,
    TurnEnded,
    TurnStarted,
    Used,
)
from byre.model.usage import Quota, Usage


def hear(message: Message) -> list[Fact]:
    event = text(message, "hook_event_name")
    if event == "PermissionRequest":
        return [requests.opened("", message)]
    if message.get("agent_id"):
        return []  # Of a sub-agent, only the requests matter.
    match event:
        case "SessionStart" if conversation := text(message, "session_id"):
            return [Conversation(conversation, text(message, "transcript_path") or None), *_settings(message)]
        case "UserPromptSubmit":
            return [*_settings(message), TurnStarted(text(message, "prompt"))]
        case "Stop":
            reply = text(message, "last_assistant_message")
            return [*_settings(message), _background(message), TurnEnded("done", reply)]
        case "StopFailure":
            error = text(message, "last_assistant_message") or text(message, "error")
            return [TurnEnded("failed", error=error, limited=message.get("error") == "rate_limit")]
        case "" | "Status" if "cost" in message:
            return [Used(_usage(message))]
    return []


def answer(request: RequestOpened, settlement: Settlement) -> bytes:
    output = {"hookEventName": "PermissionRequest", "decision": requests.decision(request, settlement)}
    return json.dumps({"hookSpecificOutput": output}).encode()


def _settings(message: Message) -> list[Fact]:
    settings = Settings(text(message, "model") or None, text(message, "permission_mode") or None)
    return [settings] if settings != Settings() else []


def _background(message: Message) -> Background:
    tasks = items(message, "background_tasks")
    return Background(tuple(text(task, "description") or text(task, "command") or text(task, "type") for task in tasks))


def _usage(line: Message) -> Usage:
    quotas = tuple(
        Quota(WINDOWS.get(window, window), used, number(limit, "resets_at"))
        for window, limit in table(line, "rate_limits").items()
        if (used := number(limit, "used_percentage")) is not None
    )
    return Usage(
        model=text(line, "model", "id") or None,
        effort=text(line, "effort", "level") or None,
        version=text(line, "version") or None,
        context_tokens=input_tokens(table(line, "context_window", "current_usage")),
        context_window=count(line, "context_window", "context_window_size"),
        cost_usd=number(line, "cost", "total_cost_usd"),
        quotas=quotas or None,
    )
