"""Starting one of byre's own processes so that it outlives the daemon."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence

from byre.system import linger


def start_detached(
    command: list[str], folder: str, descriptors: Sequence[int], env: Mapping[str, str], given: bytes = b""
) -> str | None:
    """The command must fork. This blocks until its first process exits, and returns the error if that failed."""
    for wrapper, variables in (*own_scope(command), ([], {})):
        started = subprocess.run(
            wrapper + command,
            input=given,
            cwd=folder,
            env={**variables, **env},
            pass_fds=descriptors,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        if started.returncode == 0:
            return None
    return started.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {started.returncode}"


def own_scope(command: list[str]) -> list[tuple[list[str], dict[str, str]]]:
    """systemd stops all of a unit's processes together, so each of these gets a unit of its own where it can."""
    runtime, program = os.environ.get("XDG_RUNTIME_DIR", ""), shutil.which("systemd-run")
    if not (program and os.path.exists(f"{runtime}/systemd/private")) or "$" in "".join(command):
        return []
    if not linger.own_unit() and linger.is_enabled(os.environ) is False:
        return []  # Such a unit would be stopped at the last log-out, unlike the log-in's own scope.
    return [([program, "--user", "--scope", "--quiet", "--collect", "--"], {"XDG_RUNTIME_DIR": runtime})]
