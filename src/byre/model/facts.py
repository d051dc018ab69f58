"""The facts that adapters read from hooks, files, transcripts and headless protocols."""

from typing import Any, Literal

from msgspec import Struct

from byre.model.usage import Usage
from byre.model.words import Activity, Block, Outcome


class _Fact(Struct, frozen=True, omit_defaults=True):
    pass


class Conversation(_Fact, frozen=True):
    """The run now writes to this conversation. Its transcript need not exist yet."""

    id: str
    transcript: str | None = None


class Cleared(_Fact, frozen=True):
    """The run has left its conversation, and has no other yet."""


class Unknown(_Fact, frozen=True):
    """The agent has written a kind of record or message that byre does not know."""

    kind: str


class WorksIn(_Fact, frozen=True):
    folder: str


class Ready(_Fact, frozen=True):
    """A headless agent has finished its handshake and takes prompts."""


class LaunchFailed(_Fact, frozen=True):
    """A headless agent refused the handshake and will never take a prompt."""

    reason: str


class Status(_Fact, frozen=True):
    """What the agent's own files say that it is doing."""

    activity: Activity
    reason: str = ""
    block: Block | None = None


class Signalled(_Fact, frozen=True):
    """The agent is leaving because of a signal, whatever exit code follows."""


class Settings(_Fact, frozen=True):
    """What a later run of the conversation must be given again, in the adapter's own spelling."""

    model: str | None = None
    permission_mode: str | None = None
    chosen: bool = False  # The user has just picked this model.


class Used(_Fact, frozen=True):
    """Known fields of `usage` replace the run's. With `adds`, token counts and cost are added to the run's instead."""

    usage: Usage
    adds: bool = False
    unpriced: bool = False  # Its tokens cost something that the last known cost leaves out.


class UsedInAll(_Fact, frozen=True):
    """The conversation's tokens by the agent's own count, which raises byre's but never lowers it."""

    usage: Usage


class TurnStarted(_Fact, frozen=True):
    """The agent has this message. `prompt` is None if it began the turn by itself."""

    prompt: str | None
    at: float | None = None


class Steered(_Fact, frozen=True):
    """The user's message joined the turn that was running. It starts none."""

    prompt: str


class Handled(_Fact, frozen=True):
    """The agent dealt with a command, such as /compact, by itself. It starts no turn."""

    prompt: str
    output: str = ""


class Text(_Fact, frozen=True):
    """More of the agent's words. `fresh` marks the start of a new message."""

    text: str
    fresh: bool = False


class Thinking(_Fact, frozen=True):
    text: str


class ToolCall(_Fact, frozen=True):
    id: str
    name: str
    input: str  # For people: the command, the edit, or else JSON.


class ToolResult(_Fact, frozen=True):
    id: str
    output: str
    failed: bool = False


class TurnEnded(_Fact, frozen=True):
    """`reply` is the agent's last message, whole; empty means "use the text that was streamed"."""

    outcome: Outcome
    reply: str = ""
    error: str = ""
    limited: bool = False  # A usage limit ended it.
    resets_at: float | None = None
    unsure: bool = False  # No record that byre knows has ended it, and one that it does not know may have.


class Background(_Fact, frozen=True):
    """All the work that the agent says it has running behind its prompt, described for people."""

    tasks: tuple[str, ...]


class Question(Struct, frozen=True):
    text: str
    options: tuple[str, ...] = ()
    multiple: bool = False
    free_text: bool = True
    descriptions: tuple[str, ...] = ()  # One for each option, or none at all. Any may be empty.


class RequestOpened(_Fact, frozen=True):
    key: str  # Unique within the run.
    kind: Literal["approval", "question"]
    summary: str  # One line.
    detail: str = ""  # The whole command or edit.
    questions: tuple[Question, ...] = ()
    native: dict[str, Any] = {}  # Whatever the adapter needs back in order to answer.
    grants: str = ""  # What approving it for good allows, in words that follow "allows". Empty if that is not offered.

    @property
    def always(self) -> bool:
        return bool(self.grants)


class RequestClosed(_Fact, frozen=True):
    """The agent no longer waits for this request."""

    key: str


class Settlement(Struct, frozen=True, omit_defaults=True):
    """A person's decision on a request. `answers` has one tuple of choices, or of free text, per question."""

    decision: Literal["approve", "always", "deny", "answer"]
    reason: str = ""
    answers: tuple[tuple[str, ...], ...] = ()


Fact = (
    Conversation
    | Cleared
    | Unknown
    | WorksIn
    | Ready
    | LaunchFailed
    | Status
    | Signalled
    | Settings
    | Used
    | UsedInAll
    | TurnStarted
    | Steered
    | Handled
    | Text
    | Thinking
    | ToolCall
    | ToolResult
    | TurnEnded
    | Background
    | RequestOpened
    | RequestClosed
)
