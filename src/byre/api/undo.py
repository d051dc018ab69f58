"""The operations on a session's past turns."""

from typing import Annotated

from msgspec import Meta, Struct

from byre.api.operation import Operation
from byre.api.parameters import Key, OneSession
from byre.model.workspace import Changes


class Redo(OneSession, frozen=True, kw_only=True):
    dry_run: bool = False
    force: bool = False  # Go ahead despite warnings.
    plan: str | None = None  # That of a dry run. It goes ahead despite warnings, but only if it would do just the same.
    key: Key | None = None  # A second call with the same key does nothing more.


class Undo(Redo, frozen=True, kw_only=True):
    to: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None  # Every turn after this one, and not only the last.


class TurnSummary(Struct, frozen=True, kw_only=True):
    number: int  # From 1.
    turn: str | None  # Its id, unless only the screen showed it.
    prompt: str
    began: float
    changes: Changes
    files: list[str]  # The first 50.
    committed: bool  # It moved HEAD.
    undone: bool
    notes: list[str]  # What its checkpoints do not cover.


class Undone(Struct, frozen=True, kw_only=True):
    turns: list[int]
    undone: bool  # False after a redo.
    files: list[str]
    commit: str | None  # Where the branch is afterwards, if it moves.
    warnings: list[str]  # Why it needs the user's word.
    notes: list[str]
    plan: str


TABLE = [
    Operation("sessions.turns", OneSession, list[TurnSummary], "A session's turns, with their changes.", reads=True),
    Operation("sessions.undo", Undo, Undone, "Take back the last turn that changed files, or all after one."),
    Operation("sessions.redo", Redo, Undone, "Reverse the last undo."),
]
