"""Qwen Code: its files, and its questions."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from byre.agents import foreign_json, places, tools
from byre.agents.acp.client import AcpClient
from byre.agents.adapter import Message, Step
from byre.agents.gemini.adapter import trusted_folders
from byre.agents.qwen.transcript import QwenTranscript
from byre.agents.registered import Entry, RegisteredAgent
from byre.agents.shapes import at, count, headline, milliseconds, text
from byre.model.facts import RequestOpened, Settlement


class QwenClient(AcpClient):
    """A question comes as a request for permission, and its answers go beside the option that is chosen."""

    def _asked(self, method: str, params: Message, key: str) -> Step | None:
        step = super()._asked(method, params, key)
        questions = tools.questions(at(params, "toolCall", "rawInput"))
        if (
            step
            and questions
            and text(params, "toolCall", "kind") == "think"
            and isinstance(step.facts[-1], RequestOpened)
        ):
            native = step.facts[-1].native
            step.facts[-1] = RequestOpened(key, "question", headline(questions[0].text), "", questions, native)
        return step

    def _outcome(self, request: RequestOpened, settlement: Settlement) -> Message:
        if settlement.decision != "answer":
            return super()._outcome(request, settlement)
        answers = {str(number): ", ".join(answer) for number, answer in enumerate(settlement.answers)}
        return super()._outcome(request, Settlement("approve")) | {"answers": answers}


class Qwen(RegisteredAgent, frozen=True):
    protocol = QwenClient
    reader = QwenTranscript

    def entries(self, store: Path) -> Iterator[Entry]:
        for record in map(foreign_json.read, store.glob("sessions/*.json")):
            yield Entry(milliseconds(record, "startedAt") or 0.0, count(record, "pid") or 0, text(record, "sessionId"))

    def shared_folders(self, store: Path, cwd: str) -> list[Path]:
        project = store / "projects" / re.sub(r"[^a-zA-Z0-9]", "-", os.path.realpath(cwd))
        return [project / name for name in ("chats", "subagents", "memory")]

    def left_stale_files(self, pid: int, store: Path) -> bool:
        return False  # They name the process under its wrappers.

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        saved = (
            env.get("QWEN_CODE_TRUSTED_FOLDERS_PATH") or places.folder(env, self.store_folder) / "trustedFolders.json"
        )
        return trusted_folders(Path(saved))
