"""One operation on a host. A wait outlasts the link; any other call is made again only if that is safe."""

import asyncio
import secrets
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, structs

from byre.api.operation import Operation
from byre.api.origin import Origin
from byre.daemon.dispatch import Caller
from byre.daemon.hosts.link import Link
from byre.daemon.hosts.naming import qualified, qualify_id, refusal
from byre.daemon.hosts.protocol import Answer, Call, Notification, Refusal
from byre.daemon.hosts.remote import Remote
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.system.tasks import TaskGroup

_REPLIES: msgspec.json.Decoder[Notification | Answer | Refusal] = msgspec.json.Decoder(Notification | Answer | Refusal)
_ONLY_WAIT = ("sessions.wait", "turns.wait")


class _Waiting(Struct):
    turn: str
    why: str


def exported(origin: Origin | None) -> Origin | None:
    """A run there gets that machine's log-in environment. Of this one it learns only the terminal."""
    return origin and Origin(size=origin.size, colours=origin.colours)


def _given(params: Struct) -> dict[str, Any]:
    """Only what differs from its default. A call that can take a key gets one, so that it can be repeated."""
    given: dict[str, Any] = {}
    for field in structs.fields(params):
        value = getattr(params, field.name)
        if field.name == "key":
            given["key"] = value or secrets.token_hex(16)
        elif isinstance(value, Origin):
            given[field.encode_name] = exported(value)
        elif value != field.default and field.name != "host":
            given[field.encode_name] = _given(value) if isinstance(value, Struct) else value
    return given


async def call(remote: Remote, operation: Operation, params: Struct, caller: Caller, agent: str | None) -> Any:
    message = Call(operation.name, _given(params), qualify_id(agent))
    timeout = message.params.get("timeout")
    now = asyncio.get_running_loop().time
    deadline = None if timeout is None else now() + timeout
    waits = operation.waits and getattr(params, "wait", True)
    outlasts = ("slow", "down") if waits else () if operation.reads else ("slow",)
    patient = operation.name in _ONLY_WAIT
    limit, warned = asyncio.timeout(None), ""

    def warn() -> None:
        """While the host answers, it enforces the timeout itself."""
        nonlocal warned
        if not limit.expired():
            limit.reschedule(None if remote.is_up else deadline)
        if (state := remote.shown.state) != warned and state in outlasts:
            warned = state
            caller.notify("warning", f"{remote.full_status}; still waiting")

    link = None if patient else await remote.reach()
    try:
        async with limit:
            with remote.watched(warn):
                warn()
                while True:
                    link = link or await remote.reach(patient=waits)
                    if answer := await _exchange(remote, link, operation, message, caller):
                        break
                    link = None
                    if not (waits or operation.reads):
                        link = await _reach_to_repeat(remote, message)
                    if deadline is not None:
                        message.params["timeout"] = max(0, deadline - now())
    except TimeoutError:
        raise ByreError("timeout", f"timed out: {remote.full_status}") from None
    await remote.catch_up(answer.seq)  # So that what the call did is in the next list.
    return answer.result


async def _reach_to_repeat(remote: Remote, message: Call) -> Link:
    if "key" in message.params:
        with suppress(ByreError):
            return await remote.reach()
    raise ByreError("unavailable", f"{remote.full_status}, so this may or may not have happened; look, then retry")


async def _exchange(remote: Remote, link: Link, operation: Operation, message: Call, caller: Caller) -> Answer | None:
    """None if the link was lost first."""
    reply: asyncio.Future[Answer | Refusal | None] = asyncio.get_running_loop().create_future()

    def settle(value: Answer | Refusal | None = None) -> None:
        if not reply.done():
            reply.set_result(value)

    def receive(data: bytes) -> None:
        match received := _REPLIES.decode(data):
            case Notification("waiting", params):
                caller.notify("waiting", qualified(remote.name, msgspec.convert(params, _Waiting)))
            case Notification("warning", params):
                caller.notify("warning", f"on {remote.name}: {one_line(str(params), 1000)}")
            case Notification("progress", str(text)):
                caller.notify("progress", one_line(text))
            case Notification("setup", str(output)):
                caller.notify("setup", output)
            case Answer(result, seq):
                settle(Answer(qualified(remote.name, msgspec.convert(result, operation.gives)), seq))
            case Refusal():
                settle(received)
        if isinstance(received, Notification):  # The host must not send faster than the caller reads.
            stream.hold()
            tasks.spawn(release())

    async def release() -> None:
        await caller.drain()
        stream.release()

    def give_up_reading() -> None:
        if operation.reads and not operation.waits and not remote.is_up:
            settle()

    stream, tasks = link.open(message), TaskGroup()
    stream.on_message, stream.on_close = receive, settle
    try:
        with remote.watched(give_up_reading):
            outcome = await reply
    finally:
        tasks.cancel()
        stream.abort()
    if isinstance(outcome, Refusal):
        raise refusal(remote.name, outcome)
    if outcome is None and remote.is_up and not link.ended.done():
        raise ByreError("failed", f"{remote.name} dropped the call; its daemon.log may say why")
    return outcome
