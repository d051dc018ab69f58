"""What Codex's app-server asks of a person, and the answers that it takes."""

import shlex
from typing import Any

from byre.agents import tools
from byre.agents.adapter import Message
from byre.agents.shapes import at, headline, items, pretty, table, text
from byre.model.facts import Question, RequestOpened, Settlement

_COMMAND = "item/commandExecution/requestApproval"
_EDIT = "item/fileChange/requestApproval"
_PERMISSIONS = "item/permissions/requestApproval"
_QUESTIONS = "item/tool/requestUserInput"
_ELICITATION = "mcpServer/elicitation/request"


def opened(key: str, method: str, params: Message, edit: str) -> RequestOpened | None:
    """`edit` is the change that an approval may refer to: the request itself does not hold it."""
    if method in (_COMMAND, _EDIT):
        subject = edit if method == _EDIT else text(params, "command") or pretty(params.get("networkApprovalContext"))
        extras = ("reason", "grantRoot", "additionalPermissions")
        detail = "\n".join([subject, *(f"{name}: {pretty(params[name])}" for name in extras if params.get(name))])
        summary = headline(f"Edit: {subject}".partition("\n")[0] if method == _EDIT else f"Run: {subject}")
        lasting, grants = _lasting_decision(method, params)
        native = {"method": method, "always": lasting}
        return RequestOpened(key, "approval", summary, detail, native=native, grants=grants)
    if method == _PERMISSIONS:
        wanted = {name: value for name, value in table(params, "permissions").items() if value is not None}
        summary = headline(f"More permissions: {text(params, 'reason') or ', '.join(wanted)}")
        native = {"method": method, "permissions": wanted}
        grants = "these permissions until the agent stops, and not only for this turn"
        return RequestOpened(key, "approval", summary, pretty(wanted), native=native, grants=grants)
    if method == _QUESTIONS and (asked := items(params, "questions")):
        questions = tuple(map(_question, asked))
        native = {"method": method, "ids": [text(question, "id") for question in asked]}
        return RequestOpened(key, "question", headline(questions[0].text), questions=questions, native=native)
    # A form with no fields is how Codex asks to call an MCP server's tool.
    if method == _ELICITATION and params.get("mode") == "form" and not at(params, "requestedSchema", "properties"):
        message, arguments = text(params, "message"), at(params, "_meta", "tool_params")
        detail = f"{message}\n{pretty(arguments)}" if arguments else message
        return RequestOpened(key, "approval", headline(message), detail, native={"method": method})
    return None


def result(request: RequestOpened, settlement: Settlement) -> Message:
    method, denied, always = request.native["method"], settlement.decision == "deny", settlement.decision == "always"
    if method == _QUESTIONS:
        pairs = zip(request.native["ids"], settlement.answers, strict=False)
        return {"answers": {question: {"answers": list(answer)} for question, answer in pairs}}
    if method == _PERMISSIONS:
        return {
            "permissions": {} if denied else request.native["permissions"],
            "scope": "session" if always else "turn",
        }
    if method == _ELICITATION:
        return {"action": "decline", "content": None} if denied else {"action": "accept", "content": {}}
    return {"decision": "decline" if denied else (always and request.native["always"]) or "accept"}


def _lasting_decision(method: str, params: Message) -> tuple[Any, str]:
    """The narrowest that is offered, and what it allows."""
    offered = items(params, "availableDecisions") or ["acceptForSession"]
    # With `grantRoot`, it would open a whole folder for writing.
    if "acceptForSession" in offered and not params.get("grantRoot"):
        host = text(params, "networkApprovalContext", "host")
        what = "any edit of these files" if method == _EDIT else f"connections to {host}" if host else "this command"
        return "acceptForSession", f"{what} until the agent stops"
    for offer in offered:
        if prefix := items(offer, "acceptWithExecpolicyAmendment", "execpolicy_amendment"):
            start = shlex.join(map(str, prefix))
            return offer, f"commands that start with `{start}`, outside the sandbox, in every project from now on"
    return None, ""


def _question(question: Any) -> Question:
    options = tuple(text(option, "label") for option in items(question, "options"))
    free_text = not options or at(question, "isOther") is True
    return Question(text(question, "question"), options, free_text=free_text, descriptions=tools.descriptions(question))
