"""Seeds for what the recorded conversations do not hold. They follow byre's readers, not a real agent."""

from fuzz.json_lines import lines_of

_ALWAYS = {"byre": "always"}
_QUESTION = {"id": "q", "question": "Which?", "options": [{"label": "red"}]}
_EDITS = {"file_path": "a", "edits": [{"old_string": "x", "new_string": "y"}]}
_ERROR = '429 {"error": {"message": "try again in 5 min"}}'
_WINDOW = {"usedPercent": 100, "windowDurationMins": 300, "resetsAt": 9, "used_percentage": 5, "utilization": 1}


def _each(*messages):
    return [lines_of(message, _ALWAYS) for message in messages]


def _rpc(method, id=None, **params):
    return {"id": id, "method": method, "params": params}


def _user(words, **more):
    return {"type": "user", "message": {"content": words}, **more}


def _event(kind, **more):
    return {"type": "event_msg", "payload": {"type": kind, **more}}


PROTOCOLS = {
    "claude": _each(
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", **_WINDOW}},
        {"type": "system", "subtype": "background_tasks_changed", "tasks": [{"description": "build"}]},
        {"type": "control_cancel_request", "request_id": "1"},
    ),
    "codex": _each(
        _rpc("item/commandExecution/requestApproval", 1, command="ls", reason="why"),
        _rpc("item/fileChange/requestApproval", "2", itemId="a"),
        _rpc("item/permissions/requestApproval", 3, permissions={"network": True}),
        _rpc("item/tool/requestUserInput", 4, questions=[_QUESTION]),
        _rpc("mcpServer/elicitation/request", 5, mode="form", message="Call it?"),
        _rpc("account/rateLimits/updated", rateLimits={"primary": _WINDOW}),
        _rpc("serverRequest/resolved", requestId=1),
        _rpc("turn/completed", turn={"status": "failed", "error": {"message": _ERROR}}),
    ),
    "pi": _each(
        *(
            {"type": "extension_ui_request", "id": "1", "method": method, "title": "Go?", "options": options}
            for method in ("confirm", "select", "input", "cancel", "notify")
            for options in (["Approve", "Deny"], ["red"])
        ),
        {"type": "prompt_result", "agentInvoked": False},
    ),
    "acp": _each(
        {"id": "session/prompt#3", "error": {"code": 429, "message": _ERROR}},
        {"id": "session/set_mode#3", "result": {}},
        {"id": "initialize#1", "result": {"agentCapabilities": {"loadSession": True}}},
    ),
}
HOOKS = _each(
    {"hook_event_name": "PermissionRequest", "tool_name": "Edit", "tool_input": _EDITS, "permission_suggestions": [{}]},
    {"hook_event_name": "PermissionRequest", "tool_name": "AskUserQuestion", "tool_input": {"questions": [_QUESTION]}},
    {"hook_event_name": "SessionStart", "session_id": "a", "transcript_path": "/a.jsonl", "model": "m"},
    {"hook_event_name": "UserPromptSubmit", "prompt": "go"},
    {"hook_event_name": "Stop", "last_assistant_message": "done", "background_tasks": [{"command": "make"}]},
    {"hook_event_name": "StopFailure", "error": "rate_limit"},
    {"cost": {"total_cost_usd": 1.5}, "rate_limits": {"five_hour": _WINDOW}, "model": {"id": "m"}},
    {"sessionId": "a", "model": {"provider": "p", "id": "m", "contextWindow": 1000}},
    {"event": "signal"},
)
TRANSCRIPTS = {
    "claude": [
        lines_of(_user("<command-name>/go</command-name>"), _user("Go on", isMeta=True)),
        lines_of(_user("<bash-input>ls</bash-input>"), _user("<bash-stdout>a</bash-stdout>")),
        lines_of(
            _user('<pasted_content id="a">\nx</pasted_content id="a">'), {"type": "cost-state", "totalCostUSD": 1}
        ),
        lines_of(
            _user("go"), *({"type": "system", "subtype": kind} for kind in ("turn_duration", "stop_hook_summary"))
        ),
        lines_of({"type": "attachment", "attachment": {"type": "queued_command", "commandMode": "prompt"}}),
    ],
    "codex": [
        lines_of(_event("user_message", message="go"), _event("error", message=_ERROR), _event("task_complete")),
        lines_of(_event("token_count", rate_limits={"primary": _WINDOW})),
    ],
    "pi": [
        lines_of({"type": "message", "message": {"role": "bashExecution", "command": "ls", "output": "a"}}),
        lines_of({"type": "message", "message": {"role": "assistant", "stopReason": "error", "errorMessage": _ERROR}}),
    ],
}
