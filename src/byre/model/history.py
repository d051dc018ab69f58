"""A search of past conversations, and what it finds."""

from msgspec import Struct


class Query(Struct, frozen=True, omit_defaults=True):
    words: str = ""  # As the user typed them. Without any, every conversation matches.
    agents: tuple[str, ...] = ()  # Configured names. Without any, all.
    under: str | None = None  # Only conversations in this folder or below it.
    since: float | None = None  # Seconds since the epoch.
    conversation: str | None = None
    limit: int = 20
    worktrees: tuple[str, ...] = ()  # Folders that count as being under `under`.
    labels: dict[str, str] = {}  # By conversation, further words that it is found by.


class Match(Struct):
    agent: str
    conversation: str
    cwd: str | None
    title: str  # Its first prompt, on one line.
    updated: float  # The time of its newest message.
    snippet: str  # One line; empty if the query has no words.
    ranges: list[tuple[int, int]]  # What matched: `snippet[start:end]`, in characters, in order, never overlapping.
    transcript: str
    store: str
    session: str | None = None
    live: bool = False
    name: str | None = None  # Its session's, like the branch.
    branch: str | None = None
    host: str | None = None  # The other machine that it is on.
