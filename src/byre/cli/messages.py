"""Reads a message from the command line, and prints the result of its turn."""

from __future__ import annotations

import sys
from argparse import Namespace

from byre.cli.talk import Json, note, report
from byre.model.errors import ByreError
from byre.system.text_files import decode_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

_LONGEST_MESSAGE = 10 << 20
BLOCKED, TIMED_OUT = 3, 124


def message(text: str) -> str:
    """`-` stands for standard input."""
    return read_text(sys.stdin.buffer, "the message") if text == "-" else text


def read_text(file: BinaryIO, what: str) -> str:
    raw = file.read(_LONGEST_MESSAGE + 1)
    if len(raw) > _LONGEST_MESSAGE:
        raise ByreError("invalid", f"{what} may have 10 MiB; put the rest in a file and give the agent its path")
    try:
        text = decode_text(raw)
    except UnicodeDecodeError as error:
        raise ByreError("invalid", f"{what} is not UTF-8 text (at byte {error.start})") from None
    return text.rstrip("\n")


def how_to_settle(request: Json) -> str:
    if request["needs_attach"]:
        return f"byre {'focus' if request['observed'] else 'attach'} {request['session']}"
    if request["kind"] == "question":
        return f"byre answer {request['id']}" + " TEXT" * max(1, len(request["questions"]))
    return f"byre approve {request['id']}, or byre deny {request['id']}"


def lasting_approvals(request: Json) -> str:
    """The lines that follow `how_to_settle` for a sandbox's request."""
    if not request.get("address"):
        return ""
    return (
        "\n  An approval lasts until this session stops. To allow it from now on:"
        f"\n    byre approve {request['id']} --repository   in this repository"
        f"\n    byre approve {request['id']} --always       in every sandbox"
    )


def print_turn(args: Namespace, turn: Json) -> int:
    """Print an awaited turn, and return the exit status."""
    report(args, turn, turn["reply"] or "")
    if turn["outcome"] == "done":
        if turn["source"] == "screen":
            note("this is the screen's new text, since the reply is in no transcript that byre reads")
        return 0
    if turn["outcome"]:
        outcome = "failed" if turn["outcome"] == "failed" else "was interrupted"
        note(f"the turn {outcome}: {turn['error']}" if turn["error"] else f"the turn {outcome}")
        return 1
    again = f"`byre wait --turn {turn['id']}`"
    if request := turn["request"]:
        settle = f"Settle it ({how_to_settle(request)}), then {again}{lasting_approvals(request)}"
        note(f"the turn waits on a request: {request['summary']}\n  {settle}")
        return BLOCKED
    doing = f"is still queued, because {turn['waiting']}" if turn["waiting"] else "goes on"
    note(f"timed out; the turn {doing}. {again} waits for it")
    return TIMED_OUT
