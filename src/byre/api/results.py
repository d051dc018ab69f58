"""What operations return, besides the model's own sessions, turns, requests and events."""

from typing import Literal

from msgspec import Struct

from byre.model.session import Session
from byre.model.turn import Turn
from byre.model.words import Mode, Outcome, State


class Details(Session, frozen=True, kw_only=True):
    args: list[str]
    transcript: str | None
    resume_command: str | None  # The agent's own, for use without byre.
    notes: tuple[str, ...] = ()  # What the user should know about how its run was started.
    at_stake: str | None = None  # What closing or restarting it now would cut off.


class Noted(Session, frozen=True, kw_only=True):
    notes: tuple[str, ...] = ()  # What the user should know, as about its worktree.
    repeated: bool = False  # An earlier `sessions.new` with the same key had made it, from that call's parameters.


class Text(Struct, frozen=True):
    text: str


class Passage(Struct, frozen=True):
    role: Literal["user", "agent", "thinking", "tool_call", "tool_result", "error"]
    text: str
    tool: str | None = None
    id: str = ""
    turn: str | None = None  # None: byre did not see that turn.
    call: str | None = None  # The same for a tool's call and its result.
    outcome: Outcome | None = None  # Of a turn that an `error` ends, or of a tool that failed.
    denied: bool = False  # The tool failed because it was not allowed to run.
    from_screen: bool = False  # The agent did not record it, so it is as its screen showed it.
    partial: bool = False  # More text may follow.


class ConversationPage(Struct):
    passages: list[Passage]
    live: list[Passage] = []  # They follow `passages` and may still change. The next page has them again.
    queued: list[Turn] = []
    earlier: str | None = None  # The cursor for `before`. None: there is nothing earlier.
    next: str | None = None  # The cursor for `after`.
    continues: bool = False  # It goes on from `after`. Otherwise it replaces all that was read before.


class Opinion(Struct, frozen=True):
    source: str
    state: State
    reason: str
    rule: str | None = None


class Explanation(Struct, frozen=True):
    state: State
    reason: str
    evidence: list[Opinion]  # Best first. The first decides.
    draft: str | None
    unknown: list[str] = []  # What byre does not recognise of the agent, and so claims less for.


class Departure(Struct, frozen=True):
    why: Literal["detached", "stopped", "headless"]
    session: Session


class Restoration(Struct, frozen=True):
    session: Session
    # "fresh": it had no conversation to resume. "reopened": a shell.
    action: Literal["resumed", "fresh", "reopened", "asleep", "skipped", "failed"]
    reason: str = ""
    mid_turn: bool = False
    way_out: str = ""  # What the command line can do about `reason`.


class AgentInfo(Struct, frozen=True):
    name: str
    modes: list[Mode]
    resumes: bool
    transcripts: bool  # byre can read its conversations.
    plain: bool = False  # It is a shell or a command, into which a message is just typed.


class DaemonStatus(Struct, frozen=True):
    pid: int
    version: str
    started: float
    home: str
    user_home: str
    running: int  # Sessions.
    last_event: int
    problems: list[str]
    unknown: list[str] = []  # What it does not recognise of the running agents.


class Web(Struct, frozen=True):
    url: str | None  # None: it is off.
    public_url: str | None = None
    token: str | None = None
    device: str | None = None  # The id under which that token can be revoked.


class Device(Struct, frozen=True):
    id: str
    name: str
    created: float
    used: float  # To the minute.
    view_only: bool = False


class Pairing(Struct, frozen=True):
    code: str
    url: str
    expires: float
    private: bool  # No other machine can reach `url`, except through a tunnel.


class Paired(Struct, frozen=True):
    device: Device
    token: str


class Upload(Struct, frozen=True):
    path: str
    size: int
