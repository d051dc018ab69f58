"""Pi: its command line and its files."""

import glob
import json
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import ClassVar

from byre.agents import foreign_json, places, probe
from byre.agents.adapter import Adapter, Command, Launch, Message
from byre.agents.arguments import Arguments, Grammar
from byre.agents.integration import Integration
from byre.agents.pi.integration import PiExtension
from byre.agents.pi.messages import SHIELD
from byre.agents.pi.rpc import PiRpc
from byre.agents.pi.state import describe
from byre.agents.pi.transcript import PiTranscript
from byre.agents.shapes import table, text
from byre.model.errors import ByreError
from byre.model.facts import Fact, Signalled

# Read now: the installed package may be replaced while the daemon runs.
_EXTENSION = resources.files("byre.agents.pi").joinpath("extension.js").read_text()


class Pi(Adapter):
    name = "pi"
    programs: ClassVar[tuple[str, ...]] = ("pi",)
    packages: ClassVar[tuple[str, ...]] = ("@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent")
    install = "npm install -g @earendil-works/pi-coding-agent"
    apps: ClassVar[tuple[str, ...]] = ("pi",)
    folder_variable = "PI_CODING_AGENT_DIR"
    stored_variables: ClassVar[tuple[str, ...]] = (
        "PI_CODING_AGENT_SESSION_DIR",
        "AZURE_OPENAI_BASE_URL",
        "AZURE_OPENAI_RESOURCE_NAME",
        "AWS_PROFILE",
        "AWS_REGION",
    )
    credential_variables = (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_OAUTH_TOKEN",
        "AZURE_OPENAI_API_KEY",
        "DEEPSEEK_API_KEY",
        "GEMINI_API_KEY",
        "GROQ_API_KEY",
        "MISTRAL_API_KEY",
        "OPENAI_API_KEY",
        "OPENROUTER_API_KEY",
        "XAI_API_KEY",
    )
    markers: ClassVar[tuple[str, ...]] = (
        "AI_AGENT",
        "PI_CODING_AGENT",
        "PI_MODEL",
        "PI_PROVIDER",
        "PI_REASONING_LEVEL",
        "PI_SESSION_FILE",
        "PI_SESSION_ID",
    )
    ambiguous_markers: ClassVar[tuple[str, ...]] = ("PI_MODEL", "PI_PROVIDER", "PI_REASONING_LEVEL")
    variable_prefixes = ("PI_", "OMP_")
    project_files: ClassVar[tuple[str, ...]] = (".pi",)
    inherits_trust = True
    harmless_options = "--model --provider --thinking --append-system-prompt -xt --exclude-tools"
    limiting_options: ClassVar[str] = "-nt --no-tools -nbt --no-builtin-tools -t --tools -xt --exclude-tools"
    resumes = True
    forks = True
    keeps_folder = True
    shield = SHIELD
    protocol = PiRpc
    reader = PiTranscript
    shelf = ("sessions", 1)

    grammar: ClassVar[Grammar] = Grammar(
        switches="""-p --print -c --continue -r --resume --no-session -nt --no-tools -nbt --no-builtin-tools -ne
            --no-extensions --no-mcp -ns --no-skills -np --no-prompt-templates --no-themes -nc --no-context-files
            --verbose -a --approve -na --no-approve --offline -h --help -v --version""",
        valued="""--provider --model --models --api-key --system-prompt --append-system-prompt --mode --session
            --session-id --fork --session-dir --agent-dir -n --name -t --tools -xt --exclude-tools --thinking -e
            --extension --skill --prompt-template --theme --use-theme --export --tui-mode""",
        clusters=False,
    )
    integration: ClassVar[Integration | None] = PiExtension(grammar)
    subcommands: ClassVar[str] = "install remove uninstall update list config auth mcp"
    resume_options: ClassVar[str] = "--session --session-id"
    first_run_only: ClassVar[str] = "-c --continue -r --resume --fork -n --name"
    rpc_mode: ClassVar[str] = "rpc"

    def command(self, launch: Launch) -> Command:
        args = self.grammar.parse(launch.args)
        if self.is_one_off(launch.args):
            return launch.one_off()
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
        store = self.store(env)
        saved = table(foreign_json.read(store / "trust.json"))
        default = text(foreign_json.read(store / "settings.json"), "defaultProjectTrust") == "always"
        return {"/": default} | {folder: word for folder, word in saved.items() if isinstance(word, bool)}

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        return not args.has(self.limiting_options)

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        if mode:
            raise ByreError("unsupported", f"{self.name} takes no permission mode")
        return args

    def is_one_off(self, args: Sequence[str]) -> bool:
        parsed = self.grammar.parse(args)
        return (
            parsed.has("-p --print -h --help -v --version --export --list-models")
            or parsed.value("--mode") not in (None, "text")
            or bool(set(args[:1]) & set(self.subcommands.split()))
        )

    def lasting_args(self, args: Sequence[str]) -> list[str]:
        return self.grammar.parse(args).options().without(self.resume_options).without(self.first_run_only).words

    def conversation_in(self, args: Sequence[str]) -> str | None:
        named = self.grammar.parse(args).value(self.resume_options)
        return _conversation(Path(named)) if named and named.endswith(".jsonl") else named

    def resume_args(self, conversation: str) -> list[str]:
        return [self.resume_options.split()[0], conversation]

    def hear(self, message: Message) -> list[Fact]:
        return [Signalled()] if message.get("event") == "signal" else describe(message)

    def store(self, env: Mapping[str, str]) -> Path:
        return places.folder(env, "PI_CODING_AGENT_DIR", ".pi/agent")

    def transcripts(self, store: Path) -> Iterator[tuple[str, Path]]:
        return ((_conversation(path), path) for path in store.glob("sessions/*/*_*.jsonl"))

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
