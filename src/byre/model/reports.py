"""What a program tells its terminal about itself, and what its screen shows."""

from typing import Literal

from msgspec import Struct

from byre.model.words import Activity, Block


class StatusReport(Struct, frozen=True, omit_defaults=True):
    """OSC 7501. `id` is slash-separated; the empty id is the program itself."""

    state: Literal["idle", "working", "blocked", "done", "error", "clear"]
    id: str = ""
    kind: Literal["permission", "question", "auth"] | None = None
    app: str = ""
    title: str = ""
    message: str = ""


class ResumeReport(Struct, frozen=True, omit_defaults=True):
    """OSC 7577 with a valid `mac`. An empty `argv` withdraws the command."""

    pid: int
    argv: tuple[str, ...] = ()
    cwd: str = ""


class PromptMark(Struct, frozen=True):
    """OSC 133;A: a shell is about to print its prompt."""


class FullReset(Struct, frozen=True):
    """RIS: a full reset of the terminal."""


Mark = StatusReport | ResumeReport | PromptMark | FullReset


class Sighting(Struct, frozen=True, omit_defaults=True):
    """The result of the screen rule named `rule`."""

    activity: Activity
    rule: str
    reason: str = ""
    block: Block | None = None
    blank: bool = False  # The screen shows that no conversation is open.
