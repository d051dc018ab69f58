"""Pi: its command line and its files."""

import glob
import json
import os
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import ClassVar

from byre.agents import foreign_json, places, probe
from byre.agents.adapter import Adapter, Command, Launch, Message, Started
from byre.agents.arguments import Arguments
from byre.agents.integration import Integration
from byre.agents.pi.integration import PiExtension
from byre.agents.pi.rpc import PiRpc
from byre.agents.pi.state import describe
from byre.agents.pi.transcript import PiTranscript
from byre.agents.shapes import items, table, text
from byre.model.errors import ByreError
from byre.model.facts import Fact, Signalled
from byre.system.commands import ask

# Read now: the installed package may be replaced while the daemon runs.
_EXTENSION = resources.files("byre.agents.pi").joinpath("extension.js").read_text()


class Pi(Adapter, frozen=True):
    protocol = PiRpc
    reader = PiTranscript
    integration: ClassVar[Integration | None] = PiExtension()
    rpc_mode: ClassVar[str] = "rpc"

    def _command(self, launch: Launch, args: Arguments) -> Command:
        args = self.in_mode(args, launch.permission_mode)
        if launch.model and "/" in launch.model and launch.conversation:
            args = args.without("--provider")  # The model that the conversation moved to names its own.
        added = ["--append-system-prompt", launch.system_prompt] if launch.system_prompt else []
        if launch.conversation:
            # Given an id, Pi stops to ask about a conversation that began in another folder.
            source = str(launch.transcript or launch.conversation)
            added += ["--fork", source] if launch.fork else self.resume_args(source)
        words = [*added, *args.setting("--model", launch.model).words]
        if launch.mode == "headless":
            launch.refuse_prompt(args.positionals)
            return Command(
                [*launch.program, "--mode", self.rpc_mode, *self._trust(args, launch), *words], protocol=PiRpc()
            )
        extension = launch.folder / "byre.cjs"
        extension.write_text(f"const HOOK = {json.dumps(list(launch.hook))};\n{_EXTENSION}")
        return Command([*launch.program, "-e", str(extension), *words])

    def _trust(self, args: Arguments, launch: Launch) -> list[str]:
        if not (launch.granted or launch.withheld) or args.has("-a --approve -na --no-approve"):
            return []
        if "--no-approve" not in probe.ask(launch, "--help"):  # An older Pi trusts every folder.
            return ["--no-extensions"] if launch.withheld else []
        return ["--approve" if launch.granted else "--no-approve"]

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        store = places.folder(env, self.store_folder)
        saved = table(foreign_json.read(store / "trust.json"))
        default = text(foreign_json.read(store / "settings.json"), "defaultProjectTrust") == "always"
        return {"/": default} | {folder: word for folder, word in saved.items() if isinstance(word, bool)}

    def shared_folders(self, store: Path, cwd: str) -> list[Path]:
        if self.confined.shared is not None:
            return super().shared_folders(store, cwd)
        return [self.transcript_folder(store, os.path.realpath(cwd))]

    def transcript_folder(self, store: Path, cwd: str) -> Path:
        return store / "sessions" / f"--{re.sub(r'[/:]', '-', cwd[1:])}--"

    def lacks_login(self, program: Sequence[str], env: Mapping[str, str]) -> bool:
        if self.name != "pi" or self._has_login_file_or_key(env):
            return False
        if (places.folder(env, self.store_folder) / "models.json").exists():
            return False
        return ask([*program, "--list-models"], env).output.startswith("No models available")

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        return not args.has(self.options.limiting)

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        if mode:
            raise ByreError("unsupported", f"{self.name} takes no permission mode")
        return args

    def is_one_off(self, args: Sequence[str]) -> bool:
        parsed = self.options.parse(args)
        return (
            parsed.has(self.options.one_off)
            or parsed.value("--mode") not in (None, "text")
            or bool(set(args[:1]) & set(self.options.subcommands.split()))
        )

    def conversation_in(self, args: Sequence[str]) -> str | None:
        named = self.options.parse(args).value(self.conversation_options)
        return _conversation(Path(named)) if named and named.endswith(".jsonl") else named

    def started(self, pid: int, args: Sequence[str], store: Path, message: Message) -> Started | None:
        """Pi overwrites its command line, so the extension tells it. Only an interactive Pi's does."""
        told = self.options.parse([text(word) for word in items(message, "args")])
        return Started(told.without("--api-key").words, text(message, "cwd") or None)

    def hear(self, message: Message) -> list[Fact]:
        return [Signalled()] if message.get("event") == "signal" else describe(message)

    def conversation_at(self, store: Path, path: Path) -> str | None:
        return _conversation(path) if path.parent.parent == store / "sessions" and "_" in path.stem else None

    def transcript(self, store: Path, conversation: str) -> Path | None:
        if "/" in conversation:
            return None
        found = store.glob(f"sessions/*/*_{glob.escape(conversation)}.jsonl")
        return next((path for path in found if _conversation(path) == conversation), None)


def _conversation(transcript: Path) -> str:
    """Pi names a transcript TIME_ID.jsonl."""
    return transcript.stem.split("_", 1)[-1]
