"""From a call, on whatever transport, to its operation and back."""

import logging
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from byre import __version__
from byre.agents.configuration import Configuration
from byre.api.operation import Operation
from byre.api.operations import OPERATIONS
from byre.core.callers import Tell, ignore_progress
from byre.daemon.connection import INVALID_PARAMS, NO_SUCH_METHOD, REFUSED, Connection
from byre.daemon.seat import Seat
from byre.model.errors import ByreError
from byre.runs.viewer import Viewer
from byre.store.journal import Journal
from byre.system import installation
from byre.system.tasks import TaskGroup

log = logging.getLogger(__name__)


async def _nothing_to_drain() -> None:
    pass


class Caller(Struct, frozen=True):
    pid: int = 0  # 0 where it is no process that byre can see, as over HTTP.
    notify: Tell = ignore_progress
    drain: Callable[[], Awaitable[None]] = _nothing_to_drain  # Returns once it has taken what it was notified of.
    connection: Connection | None = None  # On the Unix socket, which alone can pass a descriptor.
    agent: str | None = None  # MACHINE/id, if it is an agent on a machine that has connected to this one.
    device: str | None = None  # Over HTTP.


Handler = Callable[[Any, Caller], Awaitable[object]]
SeatAt = Callable[[str, Viewer, Caller], Seat]


class Table(dict[str, Handler]):
    """The handlers, and the way to a session's terminal for the transports that show one."""

    def __init__(self, handlers: Mapping[str, Handler], seat: SeatAt) -> None:
        super().__init__(handlers)
        self.seat = seat


def table_of(*groups: object) -> dict[str, Handler]:
    """Each operation's handler: the method that has its name, in whichever group."""
    methods = {name: name.replace(".", "_") for name in OPERATIONS}
    return {
        name: getattr(group, method) for name, method in methods.items() for group in groups if hasattr(group, method)
    }


class Dispatcher(Struct):
    table: Table
    configuration: Configuration
    journal: Journal
    retire: Callable[[], None]
    tasks: TaskGroup

    def dispatch(self, connection: Connection, message: dict[str, Any]) -> None:
        call, method = message["id"], message["method"]
        is_newer = _version(message.get("byre")) > _version(__version__)
        if not connection.sandbox and (is_newer or ("byre" in message and installation.is_replaced())):
            # The package was upgraded under this daemon. The client starts its successor and asks again.
            connection.fail(call, REFUSED, ByreError("outdated", f"the daemon is byre {__version__}, and is stopping"))
            self.retire()
        elif (operation := OPERATIONS.get(method)) is None:
            connection.fail(
                call, NO_SUCH_METHOD, ByreError("invalid", f"byre {__version__} has no operation {method!r}")
            )
        else:
            try:
                params = decode(operation, message.get("params", {}))
                self._require_safe_repeat(params, message.get("first_tried"))
            except ByreError as error:
                connection.fail(call, INVALID_PARAMS, error)
                return
            connection.calls += 1
            task = self.tasks.spawn(self._answer(connection, call, operation, params))
            cancel = task.cancel
            if operation.waits:
                connection.on_hang_up.add(cancel)
            task.add_done_callback(lambda _: _finish(connection, cancel))

    def _require_safe_repeat(self, params: object, first_tried: object) -> None:
        """A key makes a call safe to repeat only while the database that held it lasts."""
        forgotten = isinstance(first_tried, float) and first_tried < self.journal.replaced_at <= time.time()
        if forgotten and getattr(params, "key", None):
            raise ByreError(
                "unavailable",
                "the database was damaged meanwhile, so this may or may not have happened; look, then retry",
            )

    async def _answer(self, connection: Connection, call: int | str, operation: Operation, params: object) -> None:
        caller = Caller(connection.pid, connection.notify, connection.drain, connection)
        try:
            try:
                result = await self.perform(operation, params, caller)
            finally:
                self._warn(connection)
        except ByreError as error:
            connection.fail(call, REFUSED, error)
        else:
            connection.reply(call, result)

    async def perform(self, operation: Operation, params: object, caller: Caller) -> msgspec.Raw:
        self.configuration.refresh()
        try:
            result = msgspec.Raw(msgspec.json.encode(await self.table[operation.name](params, caller)))
        except ByreError:
            raise
        except ImportError as error:
            raise installation.missing(error) from None
        except Exception as error:
            log.exception("%s failed", operation.name)
            raise ByreError("failed", f"{operation.name} failed inside byre ({error!r}); daemon.log has more") from None
        if not operation.reads:
            await self.journal.committed()
        return result

    def _warn(self, connection: Connection) -> None:
        journal = self.journal
        for warning in (self.configuration.problem, journal.failure, journal.pending_warning):
            if warning:
                connection.notify("warning", str(warning))
        journal.pending_warning = None


def decode(operation: Operation, params: object) -> object:
    try:
        decoded = msgspec.convert(params, operation.takes)
        msgspec.json.encode(_without_origin(params))
    except msgspec.ValidationError as error:
        raise ByreError("invalid", f"{operation.name}: {error}") from None
    except (UnicodeEncodeError, RecursionError):
        raise ByreError("invalid", "names, folders, arguments and messages must be valid UTF-8") from None
    return decoded


def _without_origin(params: object) -> object:
    if not isinstance(params, dict):
        return params
    return {key: _without_origin(value) for key, value in params.items() if key != "origin"}


def _finish(connection: Connection, cancel: Callable[[], object]) -> None:
    connection.on_hang_up.discard(cancel)
    connection.calls -= 1
    connection.close_if_done()


def _version(text: object) -> list[int]:
    return [int(part) for part in re.findall(r"[0-9]{1,6}", text)[:3]] if isinstance(text, str) else []
