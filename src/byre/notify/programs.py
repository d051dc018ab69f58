"""The channels that run a program: the desktop's notifier, and a command of the user's."""

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from tempfile import TemporaryFile

from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.model.notice import Notice
from byre.notify.payload import payload
from byre.system.platform import PLATFORM
from byre.system.termination import kill_group

DESKTOP = PLATFORM.notifier
_AS_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "\\\\"})
_TIMEOUT = 20.0
_SCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"


async def desktop(variables: Mapping[str, str], notice: Notice) -> None:
    if DESKTOP == "osascript":
        await _run([DESKTOP, "-e", _SCRIPT, "--", notice.title, notice.body], variables, b"")
    else:
        # The body is markup, in which notify-send also reads backslash escapes.
        body = notice.body.translate(_AS_TEXT)
        await _run([DESKTOP, "--app-name=byre", "--", notice.title, body], variables, b"")


async def command(argv: Sequence[str], variables: Mapping[str, str], notice: Notice, link: str | None) -> None:
    """The notification is in variables and on standard input, never on the command line."""
    fields = payload(notice, link)
    notice_variables = {f"BYRE_NOTICE_{name.upper()}": value or "" for name, value in fields.items()}
    await _run(argv, {**variables, **notice_variables}, json.dumps(fields).encode() + b"\n")


async def _run(argv: Sequence[str], variables: Mapping[str, str], given: bytes) -> None:
    name = os.path.basename(argv[0])
    try:
        # Files, not pipes: whatever it leaves running may hold them open.
        with TemporaryFile() as stdin, TemporaryFile() as stderr:
            os.pwrite(stdin.fileno(), given, 0)
            process = await asyncio.create_subprocess_exec(
                *argv,
                env={**os.environ, **variables},
                cwd=os.path.expanduser("~"),
                stdin=stdin,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=stderr,
                start_new_session=True,
            )
            try:
                status = await asyncio.wait_for(process.wait(), _TIMEOUT)
            except TimeoutError:
                raise ByreError("failed", f"{name} was stopped after {_TIMEOUT:g} s") from None
            finally:
                kill_group(process)
            message = one_line(os.pread(stderr.fileno(), 2000, 0).decode(errors="replace"), 300)
    except OSError as error:
        raise ByreError("failed", f"{name} cannot be run: {error.strerror}") from None
    if status:
        raise ByreError("failed", f"{name} exited with status {status}" + f": {message}" * bool(message))
