"""The tool calls behind the scripted model's directives, in each agent's own spelling."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

WRITTEN = "written by the agent\n"

_OPTIONS = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}]
_QUESTION = {"question": "Which colour?", "header": "Colour", "options": _OPTIONS}


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]


def tool_call(verb: str, argument: str, offered: Collection[str]) -> Call | None:
    """The call that the directive asks for, if the agent offers a tool for it."""
    return next((Call(*spelling) for spelling in _spellings(verb, argument).items() if spelling[0] in offered), None)


def _spellings(verb: str, argument: str) -> dict[str, dict[str, Any]]:
    match verb:
        case "run":
            escalate = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
            return {
                "Bash": {"command": argument},
                "bash": {"command": argument, "description": "Run a command"},
                "exec_command": {"cmd": argument, **escalate},
                "shell_command": {"command": argument, **escalate},
                "run_shell_command": {"command": argument},
                "run_terminal_command": {"command": argument, "description": "Run a command"},
                "run_commands": {"commands": [argument]},
            }
        case "bg":
            return {"Bash": {"command": argument, "run_in_background": True}}
        case "write":
            patch = f"*** Begin Patch\n*** Add File: {argument}\n+{WRITTEN}*** End Patch"
            return {
                "Write": {"file_path": argument, "content": WRITTEN},
                # Pi and opencode share the name, and each ignores the other's key.
                "write": {"path": argument, "filePath": argument, "content": WRITTEN},
                "write_file": {"file_path": argument, "content": WRITTEN},
                # Codex takes this command for a call of its patch tool, and starts no shell.
                "exec_command": {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF\n"},
            }
        case "mcp":
            tool, _, arguments = argument.partition(" ")
            return {tool: json.loads(arguments)}
        case "ask":
            return {
                "AskUserQuestion": {"questions": [_QUESTION | {"multiSelect": argument == "many"}]},
                "request_user_input": {"questions": [_QUESTION | {"id": "colour"}]},
                "message_user.request_user_input": {"questions": [_QUESTION | {"id": "colour"}]},
                "ask_user": {"questions": [_QUESTION | {"type": "choice"}]},
                "question": {"questions": [_QUESTION]},
            }
    return {}
