"""Accounts, and the steps of a move between machines. In each step, `key` names the move, so it can be repeated."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from byre.api.operation import Operation
from byre.api.origin import Cells, Origin
from byre.api.parameters import Nothing, OneSession
from byre.api.results import Noted
from byre.model.account import Account

THIS_MACHINE = "local"
LARGEST_PARCEL = 1 << 30
PIECE = 1 << 20

Commit = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]
Word = Annotated[str, Meta(max_length=4096, pattern=r"\A[^\x00]*\Z")]
Size = Annotated[int, Meta(ge=0, le=LARGEST_PARCEL)]


class Outline(Struct, frozen=True, kw_only=True):
    """What a destination needs in order to say whether it can take a session."""

    name: Word
    agent: Word
    kind: Word  # The built-in agent that it is.
    mode: Literal["terminal", "headless"]
    args: list[str]
    model: Word | None
    system_prompt: str | None
    permission_mode: Word | None
    asks: bool
    sandbox: bool
    size: tuple[Cells, Cells]
    conversation: Word | None
    first_commit: Commit
    commits: Annotated[list[Commit], Meta(max_length=1000)]  # Some of its history, newest first.
    branch: Word | None
    base: Word | None
    subfolder: Word  # Where it works, from the top of its checkout.
    queued: list[Word]  # A digest of each message.


class OneMove(Nothing, frozen=True, kw_only=True):
    key: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    origin: Origin | None = None


class AskOutline(OneSession, frozen=True, kw_only=True):
    origin: Origin | None = None


class Check(Nothing, frozen=True, kw_only=True):
    outline: Outline
    cwd: str | None = None
    # None: it comes from the machine that dialled. Otherwise, the digests of the messages which that one has sent.
    vouched: list[str] | None = None
    origin: Origin | None = None


class Landing(Struct, frozen=True):
    checkout: str
    commits: list[Commit]  # Those of the outline that it has.


class Pack(OneMove, frozen=True, kw_only=True):
    session: str
    to: str
    commits: list[Commit]
    force: bool = False


class Packed(Struct, frozen=True):
    size: Size
    digest: str
    turns: list[Word]  # Those that are queued.
    queued: list[Word]


class Piece(OneMove, frozen=True, kw_only=True):
    offset: Size
    data: bytes = b""


class Unpack(OneMove, frozen=True, kw_only=True):
    cwd: str
    digest: str
    vouched: list[str] | None = None


def _step(name: str, takes: type[Nothing], gives: object, does: str, *, waits: bool = False) -> Operation:
    return Operation(f"moves.{name}", takes, gives, does, waits=waits, public=False)


TABLE = [
    Operation("accounts.list", Nothing, list[Account], "Each account's quota and usage limit.", reads=True),
    _step("outline", AskOutline, Outline, "Describe a session that is to leave."),
    _step("check", Check, Landing, "Refuse a session that could not go on here."),
    _step("pack", Pack, Packed, "Stop a session at the end of its turn, and make its parcel.", waits=True),
    _step("read", Piece, bytes, "A piece of a parcel."),
    _step("write", Piece, None, "Take a piece of a parcel."),
    _step("unpack", Unpack, None, "Prepare a worktree from a parcel."),
    _step("release", OneMove, bool, "Give a session up, unless it has been used meanwhile. This decides the move."),
    _step("land", OneMove, Noted | None, "Make the session, and start it."),
    _step("leave", OneMove, list[str], "Remove a session that has landed elsewhere."),
    _step("abort", OneMove, None, "Put back whatever this machine has done for a move."),
]
