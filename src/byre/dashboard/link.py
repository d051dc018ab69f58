"""Keeps the board up to date: it lists, follows events, and lists again after each reconnection."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

from byre.client import channel
from byre.client.async_channel import ask, exchange
from byre.client.channel import Severed
from byre.dashboard.board import Board, Event
from byre.model.errors import ByreError, cause_of

_FIRST_RETRY, _SLOWEST_RETRY = 0.05, 5.0
_HEARTBEAT = 5.0
_ANSWERS_WITHIN = 3.0


class Link:
    def __init__(self, board: Board, changed: Callable[[], None], heard: Callable[[Event, bool], None]) -> None:
        """`heard` gets a `reload` after each list, and every event, with whether it is older than that list."""
        self._board = board
        self._changed = changed
        self._heard = heard
        self._retry = _FIRST_RETRY
        self._following = False
        self._position: dict[str, Any] = {}
        self._listed_at = 0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._check_heartbeat())
            while True:
                try:
                    await self._follow()
                except Severed:
                    self._set_away("the daemon went away")
                except (ByreError, OSError) as error:
                    self._set_away(cause_of(error))
                await asyncio.sleep(self._retry)
                self._retry = min(self._retry * 2, _SLOWEST_RETRY)

    def _set_away(self, why: str) -> None:
        if why != self._board.away:
            self._board.away = why
            self._changed()

    async def _follow(self) -> None:
        """Unlike the client's own `follow`, this does not hide that the daemon has gone."""
        try:
            async with aclosing(exchange(channel.request("events.follow", self._position), None)) as messages:
                async for message in messages:
                    event = channel.event_in(message, self._position)
                    # Listed only once it follows, so that no change falls between the two.
                    if message["method"] == "following" or (event and event["type"] == "reload"):
                        await self._load()
                    elif event:
                        late = event["seq"] <= self._listed_at
                        if not late and self._board.take(event):
                            self._changed()
                        self._heard(event, late)
        finally:
            self._following = False

    async def _load(self) -> None:
        board, status = self._board, await ask("daemon.status")
        sessions, requests, board.agents, hosts, workspaces, tasks = await asyncio.gather(
            ask("sessions.list", all=True, origin=channel.origin()),
            *(ask(f"{what}.list") for what in ("requests", "agents", "hosts", "workspaces")),
            ask("tasks.list", origin=channel.origin()),
        )
        board.load(sessions, requests)
        board.tasks = {task["id"]: task for task in tasks}
        board.hosts = {host["name"]: host for host in hosts}
        board.workspaces = {workspace["path"]: workspace["name"] for workspace in workspaces}
        board.problems, board.away = status["problems"], ""
        self._listed_at, self._retry, self._following = status["last_event"], _FIRST_RETRY, True
        self._heard({"type": "reload", "session": None, "turn": None, "data": {}}, False)

    async def _check_heartbeat(self) -> None:
        """A daemon that hangs sends no event, just like one with nothing to tell."""
        while True:
            await asyncio.sleep(_HEARTBEAT)
            alarm = asyncio.get_running_loop().call_later(
                _ANSWERS_WITHIN, self._set_away, self._board.away or "the daemon does not answer"
            )
            try:
                problems = (await ask("daemon.status"))["problems"]
            except (ByreError, OSError):
                continue  # `_follow` gets the same error, and reports it.
            finally:
                alarm.cancel()
            if problems != self._board.problems:
                self._board.problems = problems
                self._changed()
            if self._following:
                self._set_away("")
