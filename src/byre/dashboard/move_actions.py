"""Moving a session to another account, agent or machine."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from rich.text import Text

from byre.client import channel
from byre.client.async_channel import ask, call
from byre.dashboard import accounts
from byre.dashboard.accounts import Destination
from byre.dashboard.acting import Acting
from byre.dashboard.background import background
from byre.dashboard.board import Moving, Session, is_outside
from byre.dashboard.dialogs.dialog import Sheet
from byre.dashboard.dialogs.form import folder_on
from byre.dashboard.dialogs.move import Move
from byre.model.errors import ByreError


class MoveActions(Acting):
    async def accounts(self) -> None:
        async def show() -> None:
            told = await ask("accounts.list")
            if len(self.app.screen_stack) == 1:
                await self.app.push_screen(Sheet("Accounts", partial(accounts.table, told, self.palette)))

        self._do(show)

    async def move(self) -> None:
        session = self._reachable
        if moving := self.board.moves.get(session["id"]):

            async def call_off() -> None:
                self._call_off(session)

            lines = [Text("A move that has begun may still finish.")]
            await self._confirm(f"Call off the move to {moving.to}?", lines, {"y": ("call it off", call_off)})
            return
        if is_outside(session):
            raise ByreError("unsupported", "this session runs in another terminal; A adopts it, and then it can move")
        plain = {"command", *(agent["name"] for agent in self.board.agents if agent["plain"])}
        if session["agent"] in plain:
            raise ByreError("unsupported", "a shell or a command has no conversation to move")
        listed = partial(accounts.destinations, self.board, session, palette=self.palette)
        move, call_it_off = partial(self._move, session), partial(self._call_off, session)
        dialog = Move(session["name"], self.palette, listed([]), move, call_it_off)
        await self.app.push_screen(dialog)

        async def add_quotas() -> None:
            """Afterwards, since a slow host would hold up the dialog."""
            with suppress(ByreError, OSError):
                dialog.relist(listed(await ask("accounts.list")))

        background(dialog, add_quotas)

    def _call_off(self, session: Session) -> None:
        if moving := self.board.moves.get(session["id"]):
            moving.hang_up()
            self.notice.tell(f"Called off the move of {session['name']}, unless it had begun.")

    async def _move(self, session: Session, to: Destination, folder: str, tell: Callable[[str], None]) -> None:
        params: dict[str, Any] = {"session": session["id"], to.kind: to.value, "key": channel.new_key()}
        if folder.strip():
            params["cwd"] = folder_on(None if to.value == "local" else to.value, folder)

        def hear(progress: str) -> None:
            moving.progress = progress
            tell(progress)
            self.redraw()

        task = asyncio.current_task()
        assert task
        moving = self.board.moves[session["id"]] = Moving(to.name, task.cancel)
        try:
            hear("checking")
            moved = await call(
                "sessions.switch",
                params | {"origin": self._origin()},
                hear=lambda method, told: hear(told) if method == "progress" else None,
            )
        finally:
            del self.board.moves[session["id"]]
            self.redraw()
        if self.board.chosen == session["id"]:
            self.show(moved)
        notes = "; ".join(moved["notes"])
        self.notice.tell(f"Moved {moved['name']} to {to.name}.\n{notes}".strip(), lasting=bool(notes))
