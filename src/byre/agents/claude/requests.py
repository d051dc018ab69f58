"""Claude Code's approvals and questions. Its hook and its stream ask in nearly one shape and take one answer."""

import json

from byre.agents import tools
from byre.agents.adapter import Message
from byre.agents.shapes import at, headline, items, pretty, table, text
from byre.model.facts import Question, RequestOpened, Settlement

_ASKING_TOOL = "AskUserQuestion"


def opened(key: str, request: Message) -> RequestOpened:
    tool, arguments = text(request, "tool_name"), table(request, "tool_input") or table(request, "input")
    if tool == _ASKING_TOOL and (questions := tuple(map(_question, items(arguments, "questions")))):
        summary = headline(questions[0].text)
        return RequestOpened(key, "question", summary, questions=questions, native={"input": arguments})
    # Claude Code offers a rule for this call along with wider grants, such as a mode. "Always" means the narrowest.
    offers = items(request, "permission_suggestions")
    grants = [offer for offer in offers if text(offer, "type") != "setMode"] or offers
    shown = {name: value for name, value in arguments.items() if (tool, name) != ("Bash", "description")}
    detail = tools.describe(shown)
    # The first line of indented JSON, as of an MCP tool's arguments, is a bare brace.
    gist = json.dumps(shown, ensure_ascii=False) if shown and detail == pretty(shown) else detail
    summary = headline(f"{tool}: {text(arguments, 'file_path') or gist}".removesuffix(": "))
    native = {"input": arguments, "grants": grants}
    return RequestOpened(key, "approval", summary, detail, always=bool(grants), native=native)


def decision(request: RequestOpened, settlement: Settlement) -> Message:
    if settlement.decision == "deny":
        return {"behavior": "deny", "message": settlement.reason or "The user denied this."}
    arguments = table(request.native, "input")
    if request.kind == "question":
        pairs = zip(request.questions, settlement.answers, strict=False)
        arguments = arguments | {"answers": {question.text: ", ".join(answer) for question, answer in pairs}}
    grants = {"updatedPermissions": items(request.native, "grants")} if settlement.decision == "always" else {}
    return {"behavior": "allow", "updatedInput": arguments, **grants}


def _question(question: Message) -> Question:
    options = tuple(text(option, "label") for option in items(question, "options"))
    return Question(text(question, "question"), options, multiple=at(question, "multiSelect") is True)
