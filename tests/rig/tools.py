"""The tool calls behind the scripted model's directives, in each agent's own spelling."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

WRITTEN = "written by the agent\n"

_OPTIONS = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}]
_QUESTION = {"question": "Which colour?", "header": "Colour", "options": _OPTIONS}
_WRITERS, _PATHS = ("Write", "write", "write_file"), ("file_path", "path", "filePath")


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]


def tool_call(verb: str, argument: str, offered: Mapping[str, Collection[str]], may_ask: bool = True) -> Call | None:
    """The call that the directive asks for, if the agent offers a tool for it. Agents share some tools' names."""
    calls = (Call(*spelling) for spelling in _spellings(verb, argument, offered, may_ask) if spelling[0] in offered)
    return min(calls, key=lambda call: len(set(offered[call.tool]) - set(call.arguments)), default=None)


def _spellings(verb: str, argument: str, offered: Collection[str], may_ask: bool) -> list[tuple[str, dict[str, Any]]]:
    match verb:
        case "run":
            escalate = {"sandbox_permissions": "require_escalated", "justification": "May I?"} if may_ask else {}
            return [
                ("Bash", {"command": argument}),
                ("bash", {"command": argument}),
                ("bash", {"command": argument, "description": "Run a command"}),
                ("exec_command", {"cmd": argument, **escalate}),
                ("shell_command", {"command": argument, **escalate}),
                ("run_shell_command", {"command": argument}),
                ("run_terminal_command", {"command": argument, "description": "Run a command"}),
                ("run_commands", {"commands": [argument]}),
            ]
        case "bg":
            return [("Bash", {"command": argument, "run_in_background": True})]
        case "write":
            patch = f"*** Begin Patch\n*** Add File: {argument}\n+{WRITTEN}*** End Patch"
            return [
                *((tool, {key: argument, "content": WRITTEN}) for tool in _WRITERS for key in _PATHS),
                ("create", {"path": argument, "file_text": WRITTEN}),
                # Codex takes this command for a call of its patch tool, and starts no shell.
                ("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF\n"}),
                ("apply_patch", {"input": patch}),
            ]
        case "mcp":
            tool, _, arguments = argument.partition(" ")
            return [(tool, json.loads(arguments))]
        case "ask":
            labels = [option["label"] for option in _OPTIONS]
            form = {"properties": {"colour": {"type": "string", "title": "Colour", "enum": labels}}}
            asked = [_QUESTION, _QUESTION | {"question": "Which shade?", "header": "Shade"}][: 1 + ("two" in argument)]

            def questions(several: str, **more: str) -> dict[str, Any]:
                extra = more | ({several: True} if "many" in argument else {})
                named = (each | extra | ({"id": each["header"].lower()} if "id" in more else {}) for each in asked)
                return {"questions": list(named)}

            return [
                ("AskUserQuestion", questions("multi_select" if "TodoList" in offered else "multiSelect")),
                ("request_user_input", questions("", id="")),
                ("message_user.request_user_input", questions("", id="")),
                ("ask_user", questions("multiSelect", type="choice")),
                ("ask_user", {"message": _QUESTION["question"], "requestedSchema": form}),
                ("ask_user_question", questions("multi_select" if "list_dir" in offered else "multiSelect")),
                ("question", questions("multiple")),
                ("ask", questions("multi", id="") | {"i": "Ask"}),
                ("ask_question", {"question": _QUESTION["question"], "options": labels}),
            ]
    return []
