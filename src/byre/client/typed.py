"""The two clients. They hold no connection, so either may be shared between threads or tasks."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import msgspec

from byre.client import async_channel, calls, channel
from byre.client.calls import Call, Result
from byre.model.errors import ByreError
from byre.model.events import Event
from byre.model.request import Reply, Request
from byre.model.session import Session
from byre.model.task import Task
from byre.model.turn import Turn

__all__ = ["AsyncClient", "ByreError", "Client", "Event", "Reply", "Request", "Session", "Task", "Turn"]

_Given = ParamSpec("_Given")


class _Base:
    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        """`env` stands in for this process's environment: it locates byre, and runs inherit it."""
        self._env = env

    def _params(self, call: Call[Any]) -> dict[str, Any]:
        return call.params | {"origin": channel.origin(self._env)} if call.starts else call.params


def _blocking(describe: Callable[_Given, Call[Result]]) -> Callable[Concatenate[_Base, _Given], Result]:
    @wraps(describe, assigned=("__name__", "__doc__"))
    def method(self: _Base, /, *args: _Given.args, **options: _Given.kwargs) -> Result:
        call = describe(*args, **options)
        return call.read(channel.call(call.method, self._params(call), self._env))

    del method.__wrapped__
    return method


def _awaitable(
    describe: Callable[_Given, Call[Result]],
) -> Callable[Concatenate[_Base, _Given], Coroutine[Any, Any, Result]]:
    @wraps(describe, assigned=("__name__", "__doc__"))
    async def method(self: _Base, /, *args: _Given.args, **options: _Given.kwargs) -> Result:
        call = describe(*args, **options)
        return call.read(await async_channel.call(call.method, self._params(call), self._env))

    del method.__wrapped__
    return method


class Client(_Base):
    new = _blocking(calls.new)
    sessions = _blocking(calls.sessions)
    show = _blocking(calls.show)
    send = _blocking(calls.send)
    wait_turn = _blocking(calls.wait_turn)
    wait = _blocking(calls.wait)
    cancel = _blocking(calls.cancel)
    interrupt = _blocking(calls.interrupt)
    keys = _blocking(calls.keys)
    read = _blocking(calls.read)
    last_reply = _blocking(calls.last_reply)
    conversation = _blocking(calls.conversation)
    inbox = _blocking(calls.inbox)
    approve = _blocking(calls.approve)
    deny = _blocking(calls.deny)
    answer = _blocking(calls.answer)
    switch = _blocking(calls.switch)
    fork = _blocking(calls.fork)
    accounts = _blocking(calls.accounts)
    close = _blocking(calls.close)
    adopt = _blocking(calls.adopt)
    focus = _blocking(calls.focus)
    jobs = _blocking(calls.jobs)
    stop_job = _blocking(calls.stop_job)
    diff = _blocking(calls.diff)
    merge = _blocking(calls.merge)
    resume = _blocking(calls.resume)
    turns = _blocking(calls.turns)
    undo = _blocking(calls.undo)
    redo = _blocking(calls.redo)
    serve = _blocking(calls.serve)
    exec = _blocking(calls.exec)
    check = _blocking(calls.check)
    pull_request = _blocking(calls.pull_request)
    send_back = _blocking(calls.send_back)
    add_task = _blocking(calls.add_task)
    tasks = _blocking(calls.tasks)
    show_task = _blocking(calls.show_task)
    wait_tasks = _blocking(calls.wait_tasks)
    cancel_task = _blocking(calls.cancel_task)
    retry_task = _blocking(calls.retry_task)
    pick = _blocking(calls.pick)
    hosts = _blocking(calls.hosts)
    add_host = _blocking(calls.add_host)
    remove_host = _blocking(calls.remove_host)

    def events(self, *, since: int | None = None, session: str | None = None) -> Iterator[Event]:
        """Every event after `since`, or from the first step of the iteration on. It never ends."""
        for event in channel.follow({"since": since, "session": session}, self._env):
            yield msgspec.convert(event, Event)


class AsyncClient(_Base):
    new = _awaitable(calls.new)
    sessions = _awaitable(calls.sessions)
    show = _awaitable(calls.show)
    send = _awaitable(calls.send)
    wait_turn = _awaitable(calls.wait_turn)
    wait = _awaitable(calls.wait)
    cancel = _awaitable(calls.cancel)
    interrupt = _awaitable(calls.interrupt)
    keys = _awaitable(calls.keys)
    read = _awaitable(calls.read)
    last_reply = _awaitable(calls.last_reply)
    conversation = _awaitable(calls.conversation)
    inbox = _awaitable(calls.inbox)
    approve = _awaitable(calls.approve)
    deny = _awaitable(calls.deny)
    answer = _awaitable(calls.answer)
    switch = _awaitable(calls.switch)
    fork = _awaitable(calls.fork)
    accounts = _awaitable(calls.accounts)
    close = _awaitable(calls.close)
    adopt = _awaitable(calls.adopt)
    focus = _awaitable(calls.focus)
    jobs = _awaitable(calls.jobs)
    stop_job = _awaitable(calls.stop_job)
    diff = _awaitable(calls.diff)
    merge = _awaitable(calls.merge)
    resume = _awaitable(calls.resume)
    turns = _awaitable(calls.turns)
    undo = _awaitable(calls.undo)
    redo = _awaitable(calls.redo)
    serve = _awaitable(calls.serve)
    exec = _awaitable(calls.exec)
    check = _awaitable(calls.check)
    pull_request = _awaitable(calls.pull_request)
    send_back = _awaitable(calls.send_back)
    add_task = _awaitable(calls.add_task)
    tasks = _awaitable(calls.tasks)
    show_task = _awaitable(calls.show_task)
    wait_tasks = _awaitable(calls.wait_tasks)
    cancel_task = _awaitable(calls.cancel_task)
    retry_task = _awaitable(calls.retry_task)
    pick = _awaitable(calls.pick)
    hosts = _awaitable(calls.hosts)
    add_host = _awaitable(calls.add_host)
    remove_host = _awaitable(calls.remove_host)

    async def events(self, *, since: int | None = None, session: str | None = None) -> AsyncIterator[Event]:
        """Every event after `since`, or from the first step of the iteration on. It never ends."""
        async for event in async_channel.follow({"since": since, "session": session}, self._env):
            yield msgspec.convert(event, Event)
