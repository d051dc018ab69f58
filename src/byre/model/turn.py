"""One message and the agent's work on it."""

import difflib
import re
from typing import Literal

from msgspec import Struct

from byre.model.request import Request
from byre.model.words import Outcome

LONGEST_MESSAGE = 10 << 20
CANCELLED = "cancelled before it was sent"  # The error of such a turn.
# An image's path, or the mark that an agent puts in its place, and may move to the front.
_IMAGE = re.compile(r"\[image[^]\n]*]|(?<!\S)\S+\.(?:png|jpe?g|gif|webp)(?!\S)", re.IGNORECASE)


class Turn(Struct, kw_only=True):
    """It goes queued, written, accepted, ended. Once written it is never written again, whatever happens."""

    id: str
    session: str
    phase: Literal["queued", "written", "accepted", "ended"] = "queued"
    outcome: Outcome | None = None
    reply: str | None = None
    source: Literal["protocol", "transcript", "screen"] | None = None  # Where the reply was read.
    error: str = ""
    waiting: str = ""  # Why it is still queued.
    request: Request | None = None  # What it is blocked on.
    origin: Literal["byre", "other"] = "byre"  # "other": typed by a person, or begun by the agent.
    prompt: str = ""  # The start of the message.
    omitted: bool = False  # The transcript has the turn but not its reply, which was read from the screen.
    denied: str = ""  # The summary of the last approval that byre denied with keys.
    limited: bool = False  # It failed at a usage limit.
    created: float
    ended: float | None = None

    @property
    def is_transcribed(self) -> bool:
        return self.source == "transcript" or self.omitted


class TurnRecord(Struct, omit_defaults=True, eq=False):
    turn: Turn
    order: int  # The event that announced it.
    run: str = ""
    written_at: float = 0.0
    bound: bool = False  # The agent's protocol or transcript has begun this very turn.
    enters: int = 0  # How often Enter was pressed again.
    interrupting: bool = False
    cut_at: float = 0.0  # When its transcript called it interrupted, while its reply is awaited on the screen.
    deny_requests: bool = False
    screen_before: str = ""
    conversation: str | None = None  # The one that it was written into.


def new_text(before: str, after: str) -> str:
    """The lines that a screen has gained."""
    old, new = before.splitlines(), after.splitlines()
    changes = difflib.SequenceMatcher(None, old, new).get_opcodes()
    gained = [line for tag, _, _, start, end in changes if tag in ("insert", "replace") for line in new[start:end]]
    return "\n".join(gained).strip("\n")


def resembles(message: str, prompt: str) -> bool:
    """Whether a transcript's prompt is this message. Agents trim it, wrap it and change its line ends."""
    (words, images), (its_words, marks) = _IMAGE.subn("", message[:4000]), _IMAGE.subn("", prompt[:4000])
    if images and marks and (_begins(words, its_words) if words.strip() else not its_words.strip()):
        return True
    return _begins(message, prompt)


def _begins(message: str, prompt: str) -> bool:
    return "".join(message[:400].split())[:60] in "".join(prompt[:4000].split())
