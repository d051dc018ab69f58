"""Gemini CLI: its command line."""

import glob
import json
import os
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from byre.agents import foreign_json, places
from byre.agents.acp.adapter import connect
from byre.agents.acp.client import AcpClient
from byre.agents.adapter import RENEW_AFTER, Adapter, Command, Launch
from byre.agents.arguments import Arguments
from byre.agents.shapes import at, table
from byre.model.facts import Fact, WorksIn
from byre.system import processes


class Gemini(Adapter, frozen=True):
    protocol = AcpClient

    def _command(self, launch: Launch, args: Arguments) -> Command:
        launch.refuse(self.name, "fork", "system_prompt")
        args = self.in_mode(args.setting("--model -m", launch.model), launch.permission_mode)
        if launch.mode == "headless":
            launch.refuse_prompt(args.positionals + args.only("-i --prompt-interactive -r --resume").words)
            env = {"GEMINI_CLI_TRUST_WORKSPACE": "true"} if launch.granted else {}
            return Command([*launch.program, "--acp", *args.words], env, protocol=connect(launch, None, None))
        return Command([*launch.program, *args.setting("--resume -r", launch.conversation).words])

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        return (mode or ("yolo" if args.has("-y --yolo") else args.value("--approval-mode"))) == "yolo"

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        # Its protocol and its command line spell this mode differently.
        return args.setting("--approval-mode -y --yolo", "auto_edit" if mode == "autoEdit" else mode)

    def inspect(self, pid: int, store: Path) -> list[Fact]:
        return [WorksIn(processes.folder(pid) or "")]

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        store = places.folder(env, self.store_folder)
        asks = at(foreign_json.read(store / "settings.json"), "security", "folderTrust", "enabled") is not False
        if not asks or env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
            return {"/": True}
        saved = table(
            foreign_json.read(Path(env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or store / "trustedFolders.json"))
        )
        return {
            os.path.dirname(folder) if level == "TRUST_PARENT" else folder: level in ("TRUST_FOLDER", "TRUST_PARENT")
            for folder, level in saved.items()
        }

    def conversation_in(self, args: Sequence[str]) -> str | None:
        named = super().conversation_in(args)
        return None if not named or named == "latest" or named.isdecimal() else named

    def continues(self, args: Sequence[str]) -> bool:
        return self.options.parse(args).has("-r --resume")

    def transcript(self, store: Path, conversation: str) -> Path | None:
        """byre does not read these. Each run that resumes a conversation may begin a further, nearly empty file."""
        found = (
            store.glob(f"tmp/*/chats/session-*-{glob.escape(conversation[:8])}.jsonl")
            if conversation.isprintable() and "/" not in conversation
            else ()
        )
        return max(found, key=lambda path: path.stat().st_size, default=None)

    def renew(self, transcript: Path) -> None:
        """Gemini goes by the time that a file itself names, and deletes all of a conversation's files together."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        for path in transcript.parent.glob(f"session-*-{glob.escape(transcript.name.rpartition('-')[2])}"):
            if time.time() - path.stat().st_mtime > RENEW_AFTER:
                with path.open("a") as file:
                    print(json.dumps({"$set": {"lastUpdated": now}}), file=file)
