"""Claude Code: its command line and its files."""

import json
import os
import re
import uuid
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from byre.agents import foreign_json, places
from byre.agents.adapter import Adapter, Command, Launch, Message, Running, Started
from byre.agents.arguments import Arguments
from byre.agents.claude import hooks, settings, stream
from byre.agents.claude.integration import ClaudeHooks
from byre.agents.claude.transcript import ClaudeTranscript
from byre.agents.shapes import at, number, table, text
from byre.model.facts import Conversation, Fact, RequestOpened, Settlement, Status, WorksIn
from byre.system import processes
from byre.system.commands import ask

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONGEST_PROJECT_NAME = 200  # A longer one is cut, and ends in a hash of its own.


class Claude(Adapter, frozen=True):
    protocol = stream.ClaudeStream
    reader = ClaudeTranscript
    integration = ClaudeHooks()

    def _command(self, launch: Launch, args: Arguments) -> Command:
        args = _appending(args, launch.system_prompt).setting("--model", launch.model)
        args = self.in_mode(args, launch.permission_mode)
        if launch.withheld and not args.has("--setting-sources"):
            args = _appending(args, settings.instructions(launch.cwd)).setting("--setting-sources", "user")
        resume = self.resume_args(launch.conversation) if launch.conversation else []
        fork = ["--fork-session"] if launch.fork else []
        if launch.mode == "headless":
            launch.refuse_prompt(args.positionals)
            return self._headless(launch, [*resume, *fork, *args.words])
        store = places.folder(launch.env, self.store_folder)
        args = args.setting("--settings", settings.for_terminal(launch, args, store))
        return Command([*launch.program, *resume, *fork, *args.words])

    def _headless(self, launch: Launch, words: list[str]) -> Command:
        args = self.options.parse(words)
        if not args.has("--session-id") and (args.has("--fork-session") or not args.has("-c --continue -r --resume")):
            words = ["--session-id", str(uuid.uuid4()), *words]
        protocol = stream.ClaudeStream(conversation=self.conversation_in(words) or "")
        return Command([*launch.program, *stream.OPTIONS, *words], protocol=protocol)

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        bypass = "bypassPermissions" if args.has("--dangerously-skip-permissions") else args.value("--permission-mode")
        allowed = re.findall(r"[^\s,(]+(?:\([^)]*\))?", " ".join(args.values("--allowedTools --allowed-tools")))
        return (mode or bypass) == "bypassPermissions" or bool({"Bash", "Bash(*)"} & set(allowed))

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        if mode not in (None, "bypassPermissions") and args.has("--dangerously-skip-permissions"):
            # That switch would outrank the mode to which the user has since moved.
            others = args.without("--dangerously-skip-permissions").words
            args = self.options.parse(["--allow-dangerously-skip-permissions", *others])
        return args.setting("--permission-mode", mode)

    def shared_folders(self, store: Path, cwd: str) -> list[Path]:
        name = _project_name(os.path.realpath(cwd))
        return [store / "projects" / name if len(name) <= _LONGEST_PROJECT_NAME else store / "projects"]

    def transcript_folder(self, store: Path, cwd: str) -> Path:
        return store / "projects" / _project_name(cwd)[:_LONGEST_PROJECT_NAME]

    def lacks_login(self, program: Sequence[str], env: Mapping[str, str]) -> bool:
        if self._has_login_file_or_key(env):
            return False
        return at(foreign_json.parse(ask([*program, "auth", "status"], env).output.encode()), "loggedIn") is False

    def confined_path(self, settings: Path, store: Path | None) -> Path:
        """It replaces its state by renaming, which needs a folder that it can write to."""
        return store / settings.name if store and settings.name == ".claude.json" else settings

    def confined_copy(self, name: str, content: bytes, last: bytes) -> bytes:
        if name not in (".claude.json", "settings.json") or not isinstance(own := foreign_json.parse(content), dict):
            return content
        if name == "settings.json":  # Its own sandbox cannot start inside Seatbelt, and is of no use inside byre's.
            return json.dumps(own | {"sandbox": {"enabled": False}}).encode()
        trusted = {
            folder: table(own, "projects", folder) | {"hasTrustDialogAccepted": True}
            for folder, project in table(foreign_json.parse(last), "projects").items()
            if at(project, "hasTrustDialogAccepted") is True
        }
        return json.dumps(own | {"projects": table(own, "projects") | trusted}).encode()

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        projects = table(foreign_json.read(places.folder(env, "${CLAUDE_CONFIG_DIR:-~}/.claude.json")), "projects")
        return {folder: True for folder, project in projects.items() if at(project, "hasTrustDialogAccepted") is True}

    def conversation_in(self, args: Sequence[str]) -> str | None:
        parsed = self.options.parse(args)
        named = parsed.value("--session-id" if parsed.has("--fork-session") else self.options.conversation)
        found = _ID.fullmatch(Path(named or "").name.removesuffix(".jsonl"))
        return found[0] if found else None

    def started(self, pid: int, args: Sequence[str], store: Path, message: Message) -> Started | None:
        # A hook inherits the entry point, which tells print mode and the SDK even where no argument does.
        if os.environ.get("CLAUDE_CODE_ENTRYPOINT", "cli") != "cli" or message.get("agent_id"):
            return None
        is_one_off = self.options.parse(args).has(self.options.one_off)
        return Started(args) if not is_one_off and _is_interactive(_registration(pid, store) or {}) else None

    def hear(self, message: Message) -> list[Fact]:
        return hooks.hear(message)

    def hook_answer(self, request: RequestOpened, settlement: Settlement) -> bytes:
        return hooks.answer(request, settlement)

    def inspect(self, pid: int, store: Path) -> list[Fact]:
        for candidate in places.unwrap(pid, "claude"):
            if record := _registration(candidate, store):
                conversation = text(record, "sessionId")
                expected = store / "projects" / _project_name(text(record, "cwd")) / f"{conversation}.jsonl"
                path = expected if os.path.isfile(expected) else self.transcript(store, conversation)
                folder = [WorksIn(cwd)] if (cwd := text(record, "cwd")) else []
                return [Conversation(conversation, str(path) if path else None), *folder, *_status(record)]
        return []

    def subagent_transcripts(self, pid: int, store: Path, transcript: Path) -> Iterator[Path]:
        return transcript.with_suffix("").glob("subagents/**/agent-*.jsonl")

    def running(self, store: Path, among: Container[str] | None = None) -> list[Running]:
        pids = sorted(
            int(path.stem) for path in store.glob("sessions/*.json") if re.fullmatch(r"[0-9]{1,9}", path.stem)
        )
        records = ((pid, _registration(pid, store)) for pid in pids)
        alive = (Running(pid, record["sessionId"], _is_interactive(record)) for pid, record in records if record)
        return [found for found in alive if among is None or found.conversation in among]

    def left_stale_files(self, pid: int, store: Path) -> bool:
        return (store / "sessions" / f"{pid}.json").exists() and _registration(pid, store) is None

    def conversation_at(self, store: Path, path: Path) -> str | None:
        return path.stem if path.parent.parent == store / "projects" and _ID.fullmatch(path.stem) else None

    def transcript(self, store: Path, conversation: str) -> Path | None:
        if not _ID.fullmatch(conversation):
            return None
        return next(store.glob(f"projects/*/{conversation}.jsonl"), None)


def _project_name(cwd: str) -> str:
    return re.sub(r"[^a-zA-Z0-9]", "-", cwd)


def _appending(args: Arguments, words: str | None) -> Arguments:
    own = args.values("--append-system-prompt")[-1:]
    return args.setting("--append-system-prompt", "\n\n".join([*own, words])) if words else args


def _registration(pid: int, store: Path) -> Message | None:
    """The file in which a running Claude Code describes itself. A killed one leaves it for the pid's next owner."""
    own_pid, own_store = places.as_seen_by(pid, store)
    record = table(foreign_json.read(own_store / "sessions" / f"{own_pid}.json"))
    process = processes.identify(pid)
    if process is None or not _ID.fullmatch(text(record, "sessionId")):
        return None
    if text(record, "procStart").isdecimal():
        return record if int(record["procStart"]) == process.started else None
    return record if (number(record, "startedAt") or 0) / 1000 >= places.started_at(pid) - 2 else None


def _is_interactive(record: Message) -> bool:
    """Print mode and the SDK are of the kind "interactive" too, but come in by another entry point."""
    return text(record, "kind") in ("", "interactive") and text(record, "entrypoint") in ("", "cli")


def _status(record: Message) -> list[Fact]:
    status, reason = text(record, "status"), text(record, "waitingFor")
    if status == "waiting":
        if "permission" in reason or reason.startswith("approve"):
            return [Status("blocked", reason, "permission")]
        return [Status("blocked", reason, "question" if "input" in reason else "dialog")]
    if status == "busy":
        return [Status("working")]
    return [Status("idle")] if status in ("idle", "shell") else []
