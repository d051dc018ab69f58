"""opencode: its command line. Its conversations are rows of a database, which byre does not read."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from byre.agents.acp.adapter import connect
from byre.agents.acp.client import AcpClient
from byre.agents.adapter import Adapter, Command, Launch
from byre.agents.arguments import Arguments


class Opencode(Adapter, frozen=True):
    protocol = AcpClient

    def _command(self, launch: Launch, args: Arguments) -> Command:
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
        return next(iter(self.options.parse(args).positionals), None)

    def without_folder(self, args: Sequence[str]) -> list[str]:
        return self.options.parse(args).options().words

    def unavoidable(self, files: Sequence[Path]) -> Iterator[Path]:
        """It loads a project's plugins even with --pure, and with the project's configuration turned off."""
        for path in files:
            yield from (*path.glob("plugin/*"), *path.glob("plugins/*"))
            for settings in (path, path / "opencode.json", path / "opencode.jsonc"):
                # JSON may spell any letter of a key as an escape.
                if settings.is_file() and re.search(rb'"plugins?"|\\u00[4-7]', settings.read_bytes()):
                    yield settings

    def conversation_in(self, args: Sequence[str]) -> str | None:
        return None if self.options.parse(args).has("--fork") else super().conversation_in(args)
