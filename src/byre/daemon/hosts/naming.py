"""What a host says, in this machine's terms: its ids become HOST/id, and its one-line text is sanitised.

Fields are known by their names, so an operation that uses the same words needs nothing added here.
"""

import re
import socket
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from byre.daemon.hosts.link import ProtocolViolation
from byre.daemon.hosts.protocol import Refusal
from byre.model.errors import EXIT_STATUS, ByreError
from byre.model.events import Event
from byre.model.facts import Text, Thinking, ToolCall, ToolResult
from byre.model.names import LONGEST_NAME, one_line
from byre.model.notice import Notice
from byre.model.request import Request
from byre.model.session import Session as SessionInfo
from byre.model.task import Task
from byre.model.turn import Turn

REFERENCES = ("session", "request", "turn", "workspace")
_IDS = {*REFERENCES, "id", "parent", "owner", "fork_of", "sessions", "task"}
_ONE_LINE = {"name": LONGEST_NAME, "agent": 100, "inside": 100, "pane": 100, "conversation": 200, "branch": 300}
_ONE_LINE |= {"title": 500, "reason": 1000, "summary": 500, "background": 500, "base": 300, "cwd": 4096, "root": 4096}
_ONE_LINE |= {"after": LONGEST_NAME, "every": 200, "service": 100, "url": 2000, "snippet": 1000}
_ID = re.compile(r"[\w.-]{1,100}")
_Value = TypeVar("_Value")


class Closed(Struct):
    id: str
    how: str


_EVENT_DATA: dict[str, type] = {
    **dict.fromkeys(("session.created", "session.state", "session.changed", "session.removed"), SessionInfo),
    **dict.fromkeys(("turn.queued", "turn.waiting", "turn.started", "turn.ended"), Turn),
    "request.opened": Request,
    "request.closed": Closed,
    "notice": Notice,
    **dict.fromkeys(("task.created", "task.changed", "task.removed"), Task),
}
_FACTS = {"turn.text": Text, "turn.thinking": Thinking, "turn.tool_call": ToolCall, "turn.tool_result": ToolResult}


def qualify_id(agent: str | None) -> str | None:
    """An agent's session here, as a host records it."""
    return agent and f"{socket.gethostname()}/{agent}"


def qualified(host: str, value: _Value) -> _Value:
    return _translated(host, "", value)  # type: ignore[no-any-return]


def _translated(host: str, field: str, value: Any) -> Any:
    if isinstance(value, Event):
        if value.type in _FACTS:  # Checked, and then left as it is: its ids are the agent's.
            msgspec.convert(value.data, _FACTS[value.type])
        value = structs.replace(value, data=msgspec.convert(value.data, _EVENT_DATA.get(value.type, dict)))
    if isinstance(value, Struct):
        fields = {name: _translated(host, name, inner) for name, inner in structs.asdict(value).items()}
        return structs.replace(value, **fields)
    if isinstance(value, list | tuple):
        return type(value)(_translated(host, field, inner) for inner in value)
    if field == "host":
        return host
    if not isinstance(value, str) or (field == "session" and not value):  # The task queue's notice has none.
        return value
    if field == "parent" and "/" in value:  # An agent on this machine, or on yet another.
        agent = value.partition("/")[2]
        return agent if qualify_id(agent) == value and _ID.fullmatch(agent) else None
    if field in _IDS:
        if not _ID.fullmatch(value):
            raise ProtocolViolation(f"the id {value[:40]!r}")
        return f"{host}/{value}"
    if field in _ONE_LINE and not (value.isprintable() and len(value) <= _ONE_LINE[field]):
        return one_line(value, _ONE_LINE[field])
    return value


def refusal(host: str, refused: Refusal) -> ByreError:
    def suited(text: str) -> str:
        """The commands that it suggests are to be run here."""
        return re.sub(r"(`byre [a-z]+ )(?=[0-9a-f]{8}\b)", lambda found: f"{found[1]}{host}/", one_line(text, 4000))

    code = refused.code if refused.code in EXIT_STATUS else "failed"
    return ByreError(code, f"on {host}: {suited(refused.cause or refused.message)}", suited(refused.way_out))
