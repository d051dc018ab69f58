"""opencode: its command line. Its conversations are rows of a database, which byre does not read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from byre.agents import places
from byre.agents.acp.adapter import connect
from byre.agents.acp.client import AcpClient
from byre.agents.adapter import Adapter, Command, Launch
from byre.agents.arguments import Arguments, Grammar

_GRAMMAR = Grammar(
    switches="-h --help -v --version --print-logs --pure --mdns -c --continue --fork --auto --mini --no-replay",
    valued="-m --model -s --session --prompt --agent",
    variadic="--cors",
)
_SUBCOMMANDS = """acp agent attach auth completion db debug export github import mcp models plug plugin pr providers run
    serve session stats uninstall upgrade web"""


class Opencode(Adapter):
    name = "opencode"
    hides_signals = True
    programs = ("opencode", "opencode.exe")
    packages = ("opencode-ai",)
    install = "npm install -g opencode-ai"
    folder_variable = "XDG_DATA_HOME"
    stored_variables = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "XDG_CONFIG_HOME")
    credential_variables = ("OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY")
    markers = ("AGENT", "OPENCODE", "OPENCODE_PID", "OPENCODE_CLIENT")
    interrupt_keys = ("Escape", "Escape")
    variable_prefixes = ("OPENCODE_",)
    grammar = _GRAMMAR
    harmless_options = "-m --model"
    project_files = (".opencode", "opencode.json", "opencode.jsonc")
    resumes = True
    shield = " "
    protocol = AcpClient
    forks = True

    def command(self, launch: Launch) -> Command:
        args = _GRAMMAR.parse(launch.args)
        if self.is_one_off(launch.args):
            return launch.one_off()
        launch.refuse(self.name, "system_prompt")
        args = self.in_mode(args.setting("--model -m", launch.model), launch.permission_mode)
        if launch.mode == "headless":
            launch.refuse_prompt(args.positionals + args.only("-c --continue -s --session --prompt").words)
            protocol = connect(launch, args.value("-m --model"), args.value("--agent"))
            words = args.only("--pure --print-logs --log-level").words
            env = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"} if launch.withheld else {}
            return Command([*launch.program, "acp", *words], env, protocol=protocol)
        fork = ["--fork"] if launch.fork else []
        return Command([*launch.program, *fork, *args.setting("--session -s", launch.conversation).words])

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        return args.has("--auto")

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        return args.setting("--agent", mode)

    def folder_in(self, args: Sequence[str]) -> str | None:
        return next(iter(_GRAMMAR.parse(args).positionals), None)

    def without_folder(self, args: Sequence[str]) -> list[str]:
        return _GRAMMAR.parse(args).options().words

    def unavoidable(self, files: Sequence[Path]) -> Iterator[Path]:
        """It loads a project's plugins even with --pure, and with the project's configuration turned off."""
        for path in files:
            yield from (*path.glob("plugin/*"), *path.glob("plugins/*"))
            for settings in (path, path / "opencode.json", path / "opencode.jsonc"):
                # JSON may spell any letter of a key as an escape.
                if settings.is_file() and re.search(rb'"plugins?"|\\u00[4-7]', settings.read_bytes()):
                    yield settings

    def is_one_off(self, args: Sequence[str]) -> bool:
        parsed = _GRAMMAR.parse(args)
        return parsed.has("-h --help -v --version") or parsed.subcommand in _SUBCOMMANDS.split()

    def lasting_args(self, args: Sequence[str]) -> list[str]:
        # The positional word is the project's folder, and no prompt.
        return _GRAMMAR.parse(args).without("-c --continue -s --session --fork --prompt").words

    def conversation_in(self, args: Sequence[str]) -> str | None:
        parsed = _GRAMMAR.parse(args)
        return None if parsed.has("--fork") else parsed.value("-s --session")

    def resume_args(self, conversation: str) -> list[str]:
        return ["--session", conversation]

    def store(self, env: Mapping[str, str]) -> Path:
        return places.folder(env, "XDG_DATA_HOME", ".local/share") / "opencode"
