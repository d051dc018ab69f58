"""The operations that run a session's work, check it, and offer it as a pull request."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from byre.api.operation import Operation
from byre.api.origin import Origin
from byre.api.parameters import Key, OneSession, Seconds
from byre.model.pull_request import PullRequest
from byre.model.session import Session
from byre.model.turn import Turn
from byre.model.workspace import Check

LONGEST_OUTPUT = 8 << 20


class InSession(OneSession, frozen=True, kw_only=True):
    origin: Origin | None = None  # Its environment serves if the session has stopped.


class Serve(InSession, frozen=True, kw_only=True):
    name: str | None = None  # None: every service.
    stop: bool = False


class Exec(InSession, frozen=True, kw_only=True):
    command: Annotated[list[str], Meta(min_length=1)]
    timeout: Seconds | None = None


class RunCheck(InSession, frozen=True, kw_only=True):
    timeout: Seconds | None = None  # Then the state is `running`. The next call waits for the same run.


class SendBack(InSession, frozen=True, kw_only=True):
    what: Literal["check", "pull_request"]
    key: Key | None = None


class Publish(InSession, frozen=True, kw_only=True):
    commit: bool = False  # Commit uncommitted work first.
    message: str | None = None  # For that commit. Its first line is the title of a new pull request.
    reviewed: str | None = None  # The `range` of a diff. If the work has changed since, nothing is pushed.


class Surroundings(Struct, frozen=True):
    cwd: str
    env: dict[str, str]
    prefix: tuple[str, ...] = ()  # What puts a command into its sandbox.


class Ran(Struct, frozen=True):
    exit_code: int
    stdout: bytes  # The first 8 MiB of each.
    stderr: bytes


class Published(Struct, frozen=True):
    pull_request: PullRequest
    created: bool
    pushed: bool


TABLE = [
    Operation("sessions.serve", Serve, list[Session], "Start or stop a session's services. Each is a session."),
    Operation("sessions.shell", InSession, Session, "A shell in a session's folder and environment."),
    Operation("sessions.exec", Exec, Ran, "Run a command in a session's folder and environment."),
    Operation(
        "sessions.surroundings",
        InSession,
        Surroundings,
        "A session's folder and environment.",
        local=True,
        public=False,
    ),
    Operation("sessions.check", RunCheck, Check, "Run the repository's check on a session's work.", tool="check"),
    Operation(
        "sessions.checked", OneSession, Check | None, "The result of its check, if that still holds.", reads=True
    ),
    Operation("sessions.publish", Publish, Published, "Push a session's work, and open or update its pull request."),
    Operation("sessions.send_back", SendBack, Turn, "Send the agent its failed check, or its pull request's feedback."),
]
