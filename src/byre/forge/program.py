"""Running gh or glab against one host, with nothing that could prompt, page or point elsewhere."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple

from msgspec import Struct

from byre.forge.quoting import one_line
from byre.model.errors import ByreError
from byre.system.termination import kill_group

TIMEOUT = 60.0
_MOST_OUTPUT = 32 << 20

# These would bring in some other repository, colour the JSON, or log requests.
_UNWANTED = re.compile(r"GIT_(DIR|WORK_TREE)|(GH|GITLAB)_REPO|GH_FORCE_TTY|CLICOLOR_FORCE|(GH_|GLAB_)?DEBUG(_HTTP)?")
_QUIET = {
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GH_PAGER": "cat",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_TELEMETRY": "false",
    "GLAB_PAGER": "cat",
    "GLAB_NO_PROMPT": "true",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",  # Or each poll would be two requests.
}


class Outcome(NamedTuple):
    status: int
    output: bytes
    complaint: str  # One line.


class Program(Struct, frozen=True):
    path: str
    host: str  # With a port, if the log-in has one.
    env: Mapping[str, str]

    def __repr__(self) -> str:
        return f"<{self.name} for {self.host}>"  # The environment may hold a token.

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def api(self, endpoint: str, *options: str, feed: bytes = b"", tail: int = _MOST_OUTPUT) -> Outcome:
        # Both programs refuse a port in --hostname, and accept one in their variable.
        host = [] if ":" in self.host else ["--hostname", self.host]
        env = {**self.env, "GH_HOST": self.host, "GITLAB_HOST": self.host}
        return Program(self.path, self.host, env).run("api", endpoint, *host, *options, feed=feed, tail=tail)

    def value(self, *words: str) -> str:
        """What it prints, or nothing if it fails."""
        status, output, _ = self.run(*words)
        return "" if status else output.decode(errors="replace").strip()

    def run(self, *words: str, feed: bytes = b"", tail: int = _MOST_OUTPUT) -> Outcome:
        """Only the last `tail` bytes of the output are read."""
        env = {name: value for name, value in self.env.items() if not _UNWANTED.fullmatch(name)} | _QUIET
        with ExitStack() as stack:
            try:
                # Files, not pipes: a job's log may be too large to hold.
                output, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
                child = subprocess.Popen(
                    [self.path, *words],
                    cwd="/",
                    env=env,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                )
            except OSError as error:
                raise ByreError("missing", f"cannot run {self.path}: {error.strerror}") from None
            with child:
                try:
                    child.communicate(feed, TIMEOUT)
                except subprocess.TimeoutExpired:
                    kill_group(child)
                    late = f"{self.name} gave no answer about {self.host} in {TIMEOUT:g} s; try again later"
                    raise ByreError("timeout", late) from None
            output.seek(max(0, output.seek(0, os.SEEK_END) - tail))
            errors.seek(0)
            complaint = one_line(errors.read(4000).decode(errors="replace"))
            return Outcome(child.returncode, output.read(), re.sub(r"^(gh:|glab:|ERROR) ", "", complaint))
