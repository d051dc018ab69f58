"""GitHub Copilot CLI: its files."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from byre.agents import foreign_json, places
from byre.agents.copilot.transcript import CopilotTranscript
from byre.agents.registered import Entry, RegisteredAgent
from byre.agents.shapes import items, table, text


class Copilot(RegisteredAgent, frozen=True):
    reader = CopilotTranscript

    def entries(self, store: Path) -> Iterator[Entry]:
        for conversation in filter(self.is_id, table(foreign_json.read(store / "open-sessions-state.json"))):
            with suppress(OSError):
                for path in (store / "session-state" / conversation).iterdir():
                    if pid := re.fullmatch(r"inuse\.([0-9]{1,9})\.lock", path.name):
                        yield Entry(path.stat().st_mtime, int(pid[1]), conversation)

    def left_stale_files(self, pid: int, store: Path) -> bool:
        return False  # It leaves them after any signal, and they name the process under its wrapper.

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        with suppress(OSError):
            content = (places.folder(env, self.store_folder) / "config.json").read_bytes()
            settings = foreign_json.parse(re.sub(rb"(?m)^//.*", b"", content))  # It begins the file with a comment.
            return {text(folder): True for folder in items(settings, "trustedFolders")}
        return {}
