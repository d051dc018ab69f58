"""What Codex's app-server asks of a person, and the answers that it takes."""

from typing import Any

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
        lasting = _lasting_decision(params)
        native = {"method": method, "always": lasting}
        return RequestOpened(key, "approval", summary, detail, always=lasting is not None, native=native)
    if method == _PERMISSIONS:
        wanted = {name: value for name, value in table(params, "permissions").items() if value is not None}
        summary = headline(f"More permissions: {text(params, 'reason') or ', '.join(wanted)}")
        native = {"method": method, "permissions": wanted}
        return RequestOpened(key, "approval", summary, pretty(wanted), always=True, native=native)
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


def _lasting_decision(params: Message) -> Any:
    offered = items(params, "availableDecisions") or ["acceptForSession"]
    lasting = (offer for offer in offered if offer == "acceptForSession" or at(offer, "acceptWithExecpolicyAmendment"))
    return next(lasting, None)


def _question(question: Any) -> Question:
    options = tuple(text(option, "label") for option in items(question, "options"))
    return Question(text(question, "question"), options, free_text=not options or at(question, "isOther") is True)
