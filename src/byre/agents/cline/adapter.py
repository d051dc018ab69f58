"""Cline: its files, and its approvals, which are off in a terminal unless it is told otherwise."""

from pathlib import Path

from byre.agents import apart, foreign_json
from byre.agents.arguments import Arguments
from byre.agents.cline.transcript import ClineTranscript
from byre.agents.defined import DefinedAgent
from byre.agents.shapes import text


class Cline(DefinedAgent, frozen=True):
    reader = ClineTranscript

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        return args.has("-y --yolo") or args.value("--auto-approve") != "false"

    def conversation_at(self, store: Path, path: Path) -> str | None:
        sessions = apart.store_of(store, path) / "data/sessions"
        is_main = path.parent.parent == sessions and path.name == f"{path.parent.name}.messages.json"
        return path.parent.name if is_main and self.is_id(path.parent.name) else None

    def folder_beside(self, transcript: Path) -> str | None:
        return text(foreign_json.read(transcript.with_name(f"{transcript.parent.name}.json")), "cwd") or None
