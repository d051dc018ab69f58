"""Claude Code's approvals and questions. Its hook and its stream ask in nearly one shape and take one answer."""

import json
import re
from typing import Any

from byre.agents import tools
from byre.agents.adapter import Message
from byre.agents.shapes import headline, items, pretty, table, text
from byre.model.facts import RequestOpened, Settlement

_ASKING_TOOL = "AskUserQuestion"
_PLAIN_COMMAND = re.compile(r"[\w ./=-]+")  # Nothing that a rule would read as a pattern, or as several commands.
_SCOPES = {
    "session": "until the agent stops",
    "localSettings": "in this project from now on",
    "projectSettings": "in this project from now on, for all who share its settings",
    "userSettings": "in every project from now on",
}


def opened(key: str, request: Message) -> RequestOpened:
    tool, arguments = text(request, "tool_name"), table(request, "tool_input") or table(request, "input")
    if tool == _ASKING_TOOL and (questions := tools.questions(arguments)):
        summary = headline(questions[0].text)
        return RequestOpened(key, "question", summary, questions=questions, native={"input": arguments})
    offers = items(request, "permission_suggestions")
    offer = _narrowest(tool, offers) or (_exactly(text(arguments, "command")) if offers and tool == "Bash" else None)
    shown = {name: value for name, value in arguments.items() if (tool, name) != ("Bash", "description")}
    detail = tools.describe(shown)
    # The first line of indented JSON, as of an MCP tool's arguments, is a bare brace.
    gist = json.dumps(shown, ensure_ascii=False) if shown and detail == pretty(shown) else detail
    summary = headline(f"{tool}: {text(arguments, 'file_path') or gist}".removesuffix(": "))
    native = {"input": arguments, "grants": [offer] if offer else []}
    return RequestOpened(key, "approval", summary, detail, native=native, grants=_in_words(offer) if offer else "")


def _narrowest(tool: str, offers: list[Any]) -> Any:
    """Claude Code also offers modes, folders and rules for other tools. Only rules for calls like this one will do."""

    def is_narrow(rule: Any) -> bool:
        # These two kinds of tool take no pattern. For any other, a rule without one allows every command or file.
        whole = tool.startswith("mcp__") or tool == "WebSearch"
        return text(rule, "toolName") == tool and (whole or text(rule, "ruleContent") not in ("", "*"))

    allowing = (offer for offer in offers if (text(offer, "type"), text(offer, "behavior")) == ("addRules", "allow"))
    return next((offer for offer in allowing if (rules := items(offer, "rules")) and all(map(is_narrow, rules))), None)


def _exactly(command: str) -> Any:
    """For a command that writes a file, a terminal's hook is offered only a folder and a mode."""
    rule = {"toolName": "Bash", "ruleContent": command}
    offer = {"type": "addRules", "rules": [rule], "behavior": "allow", "destination": "session"}
    return offer if _PLAIN_COMMAND.fullmatch(command) else None


def _in_words(offer: Any) -> str:
    rules = (
        text(rule, "toolName") + f"({text(rule, 'ruleContent')})" * bool(text(rule, "ruleContent"))
        for rule in items(offer, "rules")
    )
    return f"{' and '.join(rules)} {_SCOPES.get(text(offer, 'destination'), 'from now on')}"


def decision(request: RequestOpened, settlement: Settlement) -> Message:
    if settlement.decision == "deny":
        return {"behavior": "deny", "message": f"{tools.DENIED} {settlement.reason}".strip()}
    arguments = table(request.native, "input")
    if request.kind == "question":
        pairs = zip(request.questions, settlement.answers, strict=False)
        arguments = arguments | {"answers": {question.text: ", ".join(answer) for question, answer in pairs}}
    grants = {"updatedPermissions": items(request.native, "grants")} if settlement.decision == "always" else {}
    return {"behavior": "allow", "updatedInput": arguments, **grants}
