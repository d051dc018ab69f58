"""Claude Code: its command line and its files."""

import os
import re
import uuid
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from byre.agents import foreign_json, places
from byre.agents.adapter import Adapter, Command, Launch, Message, Running
from byre.agents.arguments import Arguments, Grammar
from byre.agents.claude import hooks, settings, stream
from byre.agents.claude.integration import ClaudeHooks
from byre.agents.claude.transcript import ClaudeTranscript
from byre.agents.shapes import at, number, table, text
from byre.model.facts import Conversation, Fact, RequestOpened, Settlement, Status, WorksIn
from byre.system import processes

_GRAMMAR = Grammar(
    switches="""-c --continue -p --print -h --help -v --version --verbose --bare --brief --bg --background --chrome
        --no-chrome --ide --desktop --tmux --fork-session --restricted --safe-mode --strict-mcp-config --mcp-debug
        --dangerously-skip-permissions --allow-dangerously-skip-permissions --disable-slash-commands --ax-screen-reader
        --exclude-dynamic-system-prompt-sections --no-session-persistence --init --init-only --maintenance""",
    valued="""--agent --agents --append-system-prompt --append-system-prompt-file --system-prompt --system-prompt-file
        --debug-file --effort --fallback-model --json-schema --model -n --name --permission-mode --plugin-dir
        --session-id --setting-sources --settings""",
    optional="-d --debug -r --resume -w --worktree --from-pr --teleport --cloud --remote-control",
    variadic="""--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --betas --file
        --mcp-config --tools""",
)
_SUBCOMMANDS = """accept-program agents attach auth auto-mode config doctor gateway import install kill logs mcp
    migrate-installer plugin plugins purge remote-control respawn rm setup-token stop ultrareview update upgrade"""
_ONE_OFFS = "-p --print -h --help -v --version --bg --background --desktop --cloud --environment --init-only"
_FIRST_RUN_ONLY = """-c --continue -r --resume --fork-session --session-id --from-pr --teleport -w --worktree --tmux
    --file -n --name --init --maintenance"""
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _serves_a_person(pid: int, args: Sequence[str], store: Path) -> bool:
    return not _GRAMMAR.parse(args).has(_ONE_OFFS) and _is_interactive(_registration(pid, store) or {})


class Claude(Adapter):
    name = "claude"
    programs = ("claude", "claude.exe")
    packages = ("@anthropic-ai/claude-code",)
    install = "npm install -g @anthropic-ai/claude-code"
    apps = ("claude-code", "claude")
    folder_variable = "CLAUDE_CONFIG_DIR"
    stored_variables = (
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_MODEL",
        "ANTHROPIC_DEFAULT_OPUS_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "ANTHROPIC_BEDROCK_BASE_URL",
        "ANTHROPIC_VERTEX_BASE_URL",
        "ANTHROPIC_VERTEX_PROJECT_ID",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        "ANTHROPIC_FOUNDRY_RESOURCE",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "AWS_PROFILE",
        "AWS_REGION",
        "CLOUD_ML_REGION",
    )
    credential_variables = (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_CUSTOM_HEADERS",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
    )
    variable_prefixes = ("ANTHROPIC_", "CLAUDE_CODE_")
    markers = (
        "AI_AGENT",
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
        "CLAUDE_EFFORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
    )
    ambiguous_markers = ("CLAUDE_EFFORT", "CLAUDE_ENV_FILE", "CLAUDE_PROJECT_DIR")
    asks_by_hook = True
    resumes = True
    forks = True
    deletes_transcripts = True
    shield = " "
    protocol = stream.ClaudeStream
    reader = ClaudeTranscript
    shelf = ("projects", 1)
    integration = ClaudeHooks(_serves_a_person)
    grammar = _GRAMMAR
    asking_mode = "default"
    harmless_options = """--model --fallback-model --effort -n --name --system-prompt --append-system-prompt --verbose
        --max-budget-usd --disallowedTools --disallowed-tools --strict-mcp-config --restricted"""
    limiting_options = "--disallowedTools --disallowed-tools --tools --restricted --strict-mcp-config"
    varies_model = True
    unknown_command = re.compile(r"Unknown (?:command|skill|slash command): ")
    project_files = (".claude", ".mcp.json")

    def command(self, launch: Launch) -> Command:
        args = _GRAMMAR.parse(launch.args)
        if self.is_one_off(launch.args):
            return launch.one_off()
        args = _appending(args, launch.system_prompt).setting("--model", launch.model)
        args = self.in_mode(args, launch.permission_mode)
        if launch.withheld and not args.has("--setting-sources"):
            args = _appending(args, settings.instructions(launch.cwd)).setting("--setting-sources", "user")
        resume = self.resume_args(launch.conversation) if launch.conversation else []
        fork = ["--fork-session"] if launch.fork else []
        if launch.mode == "headless":
            launch.refuse_prompt(args.positionals)
            return self._headless(launch, [*resume, *fork, *args.words])
        args = args.setting("--settings", settings.for_terminal(launch, args, self.store(launch.env)))
        return Command([*launch.program, *resume, *fork, *args.words])

    def _headless(self, launch: Launch, words: list[str]) -> Command:
        args = _GRAMMAR.parse(words)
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
            args = _GRAMMAR.parse(["--allow-dangerously-skip-permissions", *others])
        return args.setting("--permission-mode", mode)

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        projects = table(foreign_json.read(places.folder(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json"), "projects")
        return {folder: True for folder, project in projects.items() if at(project, "hasTrustDialogAccepted") is True}

    def is_one_off(self, args: Sequence[str]) -> bool:
        parsed = _GRAMMAR.parse(args)
        return parsed.has(_ONE_OFFS) or parsed.subcommand in _SUBCOMMANDS.split()

    def lasting_args(self, args: Sequence[str]) -> list[str]:
        return _GRAMMAR.parse(args).options().without(_FIRST_RUN_ONLY).words

    def conversation_in(self, args: Sequence[str]) -> str | None:
        parsed = _GRAMMAR.parse(args)
        named = parsed.value("--session-id" if parsed.has("--fork-session") else "--session-id -r --resume")
        found = _ID.fullmatch(Path(named or "").name.removesuffix(".jsonl"))
        return found[0] if found else None

    def resume_args(self, conversation: str) -> list[str]:
        return ["--resume", conversation]

    def hear(self, message: Message) -> list[Fact]:
        return hooks.hear(message)

    def hook_answer(self, request: RequestOpened, settlement: Settlement) -> bytes:
        return hooks.answer(request, settlement)

    def inspect(self, pid: int, store: Path) -> list[Fact]:
        for candidate in places.unwrap(pid, "claude"):
            if record := _registration(candidate, store):
                conversation = text(record, "sessionId")
                expected = (
                    store / "projects" / re.sub(r"[^a-zA-Z0-9]", "-", text(record, "cwd")) / f"{conversation}.jsonl"
                )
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

    def left_untidily(self, pid: int, store: Path) -> bool:
        return (store / "sessions" / f"{pid}.json").exists() and _registration(pid, store) is None

    def store(self, env: Mapping[str, str]) -> Path:
        return places.folder(env, "CLAUDE_CONFIG_DIR", ".claude")

    def transcripts(self, store: Path) -> Iterator[tuple[str, Path]]:
        return ((path.stem, path) for path in store.glob("projects/*/*.jsonl") if _ID.fullmatch(path.stem))

    def conversation_at(self, store: Path, path: Path) -> str | None:
        return path.stem if path.parent.parent == store / "projects" and _ID.fullmatch(path.stem) else None

    def transcript(self, store: Path, conversation: str) -> Path | None:
        if not _ID.fullmatch(conversation):
            return None
        return next(store.glob(f"projects/*/{conversation}.jsonl"), None)


def _appending(args: Arguments, words: str | None) -> Arguments:
    own = args.values("--append-system-prompt")[-1:]
    return args.setting("--append-system-prompt", "\n\n".join([*own, words])) if words else args


def _registration(pid: int, store: Path) -> Message | None:
    """The file in which a running Claude Code describes itself. A killed one leaves it for the pid's next owner."""
    record = table(foreign_json.read(store / "sessions" / f"{pid}.json"))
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
