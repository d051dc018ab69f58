"""`byre bridge`: hands standard input and output to this machine's daemon, so that no byte passes through here."""

import os
import stat
import time

from byre.client import channel
from byre.client.channel import Outdated, Severed
from byre.model.errors import ByreError


def serve() -> None:
    """Returns when the other machine disconnects."""
    if os.isatty(0) or os.isatty(1):
        raise ByreError(
            "invalid",
            "`byre bridge` is for `byre host add` to run, and a terminal would garble it; "
            "leave out -t if this is ssh, docker or kubectl",
        )
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in (os.fstat(0).st_mode, os.fstat(1).st_mode)):
        raise ByreError(
            "invalid", "`byre bridge` needs pipes for standard input and output; docker and kubectl need -i for that"
        )
    for request in channel.attempts("hosts.bridge", {"origin": channel.origin()}):
        try:
            for message in channel.exchange(request, None, 0, 1):
                if "id" in message:
                    channel.result_of(message)
                    return
        except Outdated:  # Only then is it certain that no byte has been exchanged yet.
            time.sleep(0.02)
        except Severed:
            raise ByreError("unavailable", "the daemon there stopped") from None
