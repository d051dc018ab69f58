"""Grok Build: its files, and its questions."""

from collections.abc import Iterator
from pathlib import Path

from byre.agents import foreign_json, tools
from byre.agents.acp.client import AcpClient
from byre.agents.adapter import Command, Launch, Message, Step
from byre.agents.arguments import Arguments
from byre.agents.grok.transcript import GrokTranscript
from byre.agents.registered import Entry, RegisteredAgent
from byre.agents.shapes import count, headline, items, moment, text
from byre.model.facts import RequestOpened, Settlement


class GrokClient(AcpClient):
    def _asked(self, method: str, params: Message, key: str) -> Step | None:
        if method != "_x.ai/ask_user_question" or not (questions := tools.questions(params)):
            return super()._asked(method, params, key)
        self.asking.append(key)
        return Step([RequestOpened(key, "question", headline(questions[0].text), "", questions)])

    def _outcome(self, request: RequestOpened, settlement: Settlement) -> Message:
        if request.kind != "question":
            return super()._outcome(request, settlement)
        answers = {asked.text: list(given) for asked, given in zip(request.questions, settlement.answers, strict=False)}
        return {"outcome": "accepted", "answers": answers} if answers else {"outcome": "cancelled"}


class Grok(RegisteredAgent, frozen=True):
    protocol = GrokClient
    reader = GrokTranscript

    def _terminal(self, launch: Launch, args: Arguments) -> Command:
        """It would ask whether to trust a sandbox's placeholders."""
        trusts = ["--trust"] if launch.bare and not args.has("--trust") else []
        return super()._terminal(launch, self.options.parse([*trusts, *args.words]))

    def entries(self, store: Path) -> Iterator[Entry]:
        for record in items(foreign_json.read(store / "active_sessions.json")):
            yield Entry(moment(record, "opened_at") or 0.0, count(record, "pid") or 0, text(record, "session_id"))

    def folder_beside(self, transcript: Path) -> str | None:
        return text(foreign_json.read(transcript.with_name("summary.json")), "info", "cwd") or None
