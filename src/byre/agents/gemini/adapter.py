"""Gemini CLI: its command line and its files."""

import glob
import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import structs

from byre.agents import foreign_json, places, probe
from byre.agents.adapter import RENEW_AFTER, Command, Launch
from byre.agents.arguments import Arguments
from byre.agents.cut_replies import CutReply
from byre.agents.defined import DefinedAgent
from byre.agents.gemini.transcript import GeminiTranscript
from byre.agents.shapes import at, table, text
from byre.agents.sources import JSON_LINES
from byre.model.facts import Fact, WorksIn
from byre.system import processes

_TAKES_AN_ID = (0, 72)  # The oldest version that is known to.


class Gemini(DefinedAgent, frozen=True):
    reader = GeminiTranscript
    cut_reply = CutReply(prompt=" [>!*](?: |$)", reply="✦ ", interruption="ℹ Request cancelled")

    def _command(self, launch: Launch, args: Arguments) -> Command:
        if launch.mode == "terminal" and self.new and probe.package_version(launch) < _TAKES_AN_ID:
            return structs.replace(self, new=())._command(launch, args)
        command = super()._command(launch, args)
        if launch.sandboxed and (store := self.store(launch.env)):
            self._claim_folder(store, os.path.realpath(launch.cwd))
        # It keeps its approvals on in a folder that it does not trust, even if that has no settings.
        if launch.granted or launch.bare:
            return structs.replace(command, env=command.env | {"GEMINI_CLI_TRUST_WORKSPACE": "true"})
        return command

    def shared_folders(self, store: Path, cwd: str) -> list[Path]:
        """Never all of tmp, since it runs the programs in tmp/bin."""
        folder = self._folder_of(store, cwd)
        return [folder / "chats", folder / "memory"]

    def folder_settings(self, store: Path, cwd: str) -> list[Path]:
        return [self._folder_of(store, cwd) / ".project_root"]

    def _folder_of(self, store: Path, cwd: str) -> Path:
        marked = (folder for folder in sorted(store.glob("tmp/*")) if self.folder_beside(folder / "chats/any") == cwd)
        return next(marked, store / "tmp" / f"byre-{hashlib.sha256(os.fsencode(cwd)).hexdigest()[:16]}")

    def _claim_folder(self, store: Path, cwd: str) -> None:
        """Gemini takes the folder that is marked as its project's. One that it made inside would stay there."""
        folder = self._folder_of(store, cwd)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError), (folder / ".project_root").open("xb") as mark:
            mark.write(os.fsencode(cwd))

    def inspect(self, pid: int, store: Path) -> list[Fact]:
        return [WorksIn(processes.folder(pid) or "")]

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        store = places.folder(env, self.store_folder)
        asks = at(foreign_json.read(store / "settings.json"), "security", "folderTrust", "enabled") is not False
        if not asks or env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
            return {"/": True}
        return trusted_folders(Path(env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or store / "trustedFolders.json"))

    def conversation_at(self, store: Path, path: Path) -> str | None:
        """The file's name has only the start of the id."""
        with suppress(OSError):
            if path.parent.name == "chats" and path.name.startswith("session-") and path.is_file():
                header = next((record for _, record in JSON_LINES.records(path)), None)
                if self.is_id(found := text(header, "sessionId")) and text(header, "kind") != "subagent":
                    return found
        return None

    def transcript(self, store: Path, conversation: str) -> Path | None:
        """Each run that resumes a conversation may begin a further, nearly empty file."""
        named = store.glob(f"tmp/*/chats/session-*-{conversation[:8]}.jsonl") if self.is_id(conversation) else ()
        found = (path for path in named if self.conversation_at(store, path) == conversation)
        return max(found, key=lambda path: JSON_LINES.stamp(path) or (), default=None)

    def transcripts_near(self, store: Path, folder: str) -> Iterator[tuple[str, Path]]:
        projects = (chats for chats in store.glob("tmp/*/chats") if self.folder_beside(chats / "any") == folder)
        paths = sorted(
            (path for chats in projects for path in chats.iterdir()), key=lambda p: JSON_LINES.stamp(p) or ()
        )
        return iter({found: path for path in paths if (found := self.conversation_at(store, path))}.items())

    def folder_beside(self, transcript: Path) -> str | None:
        with suppress(OSError):
            return (transcript.parents[1] / ".project_root").read_text(errors="replace").strip() or None
        return None

    def renew(self, transcript: Path) -> None:
        """Gemini goes by the time that a file itself names, and deletes all of a conversation's files together."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        for path in transcript.parent.glob(f"session-*-{glob.escape(transcript.name.rpartition('-')[2])}"):
            if time.time() - path.stat().st_mtime > RENEW_AFTER:
                with path.open("a") as file:
                    print(json.dumps({"$set": {"lastUpdated": now}}), file=file)


def trusted_folders(path: Path) -> dict[str, bool]:
    return {
        os.path.dirname(folder) if level == "TRUST_PARENT" else folder: level in ("TRUST_FOLDER", "TRUST_PARENT")
        for folder, level in table(foreign_json.read(path)).items()
    }
