"""A tab's command, encoded so that no terminal program interprets any of it.

tmux expands formats, kitty variables, and iTerm2 expressions, and none can escape everything. From WSL the words also
cross two Windows command lines. So anything but plain words is sent in base64, and `sh` decodes it in the tab.
"""

import base64
import os
import re
import shlex
from collections.abc import Mapping, Sequence

from msgspec import Struct

_PLAIN = re.compile(r"[\w+=:,./-]+", re.ASCII)
# With word splitting and globbing off it needs no quotes, which a terminal program might interpret.
_UNPACK = "IFS=; set -f; eval $(echo $0 | base64 -d)"


class Tab(Struct, frozen=True):
    title: str  # Without control characters.
    cwd: str
    argv: Sequence[str]
    env: Mapping[str, str]

    def words(self) -> list[str]:
        """The command with its variables, for a program that passes words on untouched."""
        # env would take a program whose path holds "=" for one more variable.
        wrapper = ["/bin/sh", "-c", 'exec "$@"', "sh"] if "=" in self.argv[0] else []
        return ["/usr/bin/env", *(f"{name}={value}" for name, value in self.env.items()), *wrapper, *self.argv]

    def packed(self) -> list[str]:
        """A command that enters the folder by itself, and holds no quote, backslash or text of the user's."""
        script = f"cd {shlex.quote(self.cwd)} && exec {shlex.join(self.words())}"
        return ["/bin/sh", "-c", _UNPACK, base64.b64encode(os.fsencode(script)).decode()]

    def safe_command(self) -> tuple[str, list[str]]:
        """The folder to start in and the command to run: readable if that is safe, else packed."""
        if all(_PLAIN.fullmatch(word) for word in (self.cwd, *self.words())):
            return self.cwd, self.words()
        return "/", self.packed()
