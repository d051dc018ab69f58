"""What byre needs from a terminal program. Every method runs that program, and so blocks."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

from msgspec import Struct

from byre.model.errors import ByreError
from byre.panes.tab import Tab
from byre.system import commands, wsl

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class ClientContext(Struct, frozen=True):
    """`env` is the client's own, since a daemon's would name a pane or a log-in that is gone."""

    env: Mapping[str, str]
    wezterm: str | None = None
    root: Path = wsl.ROOT


class Program(Struct):
    name: ClassVar[str]
    term_program: ClassVar[str]  # What it puts in TERM_PROGRAM.
    markers: ClassVar[tuple[str, ...]]  # Variables that it sets in its panes.

    command: Sequence[str]
    env: Mapping[str, str]
    hint: str | None = None  # How to get to the new tabs, if they are not in front of the user.

    @classmethod
    def connect(cls, client: ClientContext) -> Self:
        """Raises ByreError("missing") unless tabs can be opened. Changes nothing."""
        raise NotImplementedError

    def open_tab(self, title: str, cwd: str, argv: Sequence[str], env: Mapping[str, str]) -> None:
        """Run `argv` in a new tab. `env` goes on a command line, so it must hold no secret."""
        if not os.path.isdir(cwd):
            raise ByreError("missing", f"there is no folder {cwd} to open a tab in")
        self._open(Tab(_UNPRINTABLE.sub(" ", title), os.path.abspath(cwd), argv, env))

    def _open(self, tab: Tab) -> None:
        raise NotImplementedError

    def _ask(self, *words: str) -> commands.Answer:
        return commands.ask([*self.command, *words], self.env)

    def _run(self, *words: str) -> str:
        output, error = self._ask(*words)
        if error:
            raise ByreError("failed", f"{self.name} refused: {error}")
        return output
