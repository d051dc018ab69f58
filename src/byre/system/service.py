"""The text of the files that make systemd or launchd start byre at log-in. No I/O."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from byre.model.errors import ByreError
from byre.system import own
from byre.system.paths import Home
from byre.system.platform.launchd import job_file

DAEMON, RESTORE = own.DAEMON_UNIT, own.RESTORE_UNIT


@dataclass(frozen=True)
class Job:
    name: str
    description: str
    argv: Sequence[str]
    env: Mapping[str, str]  # Only where the home is. Anything else of the user's might be a secret.
    after: str | None = None  # It runs once, after this job. Without one it serves, and is restarted if it fails.


def jobs(home: Home, *, restore: bool) -> list[Job]:
    if home.state == home.config:
        env = {"BYRE_HOME": home.state}
    else:
        env = {"XDG_STATE_HOME": os.path.dirname(home.state), "XDG_CONFIG_HOME": os.path.dirname(home.config)}
        env["XDG_DATA_HOME"] = os.path.dirname(os.path.dirname(home.worktrees))
    for path in (*env.values(), own.DAEMON[0]):
        if re.search(r"[\ud800-\udfff]", path):
            raise ByreError("invalid", f"a service file cannot name {path!a}, which is not UTF-8; rename that folder")
    daemon = Job(DAEMON, "byre daemon", own.DAEMON, env)
    argv = [own.DAEMON[0], "-P", "-m", "byre", "restore", "--no-wait", "--login"]
    return [daemon, Job(RESTORE, "Restore byre's lost sessions", argv, env, after=DAEMON)] if restore else [daemon]


def unit(job: Job) -> bytes:
    """A systemd user unit."""
    # systemd refuses a program whose own path holds a quote, a backslash or a control character.
    wrapper = ["/bin/sh", "-c", 'exec "$@"', "sh"] if re.search(r"""["'\\\x00-\x1f\x7f]""", job.argv[0]) else []
    lines = [
        "# Written by `byre daemon install`; `byre daemon uninstall` removes it.",
        "[Unit]",
        f"Description={job.description}",
        *([f"After={job.after}.service"] if job.after else []),
        "",
        "[Service]",
        *(
            ["Type=oneshot", "RemainAfterExit=yes"]
            if job.after
            else ["Type=exec", "Restart=on-failure", "RestartSec=2"]
        ),
        # The colon turns off the expansion of $VARIABLES.
        f"ExecStart=:{' '.join(map(_quoted, [*wrapper, *job.argv]))}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in job.env.items()),
        "# Agents outlive this unit, and the kernel's killing of one process for memory.",
        "KillMode=process",
        "OOMPolicy=continue",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _quoted(word: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return f'"{escaped.replace("%", "%%")}"'


def plist(job: Job) -> bytes:
    """A launchd agent. launchd has no order among jobs, but a client starts the daemon if none is there yet."""
    keep_alive = False if job.after else {"SuccessfulExit": False}
    return job_file(job.name, job.argv, job.env, RunAtLoad=True, KeepAlive=keep_alive)
