"""What every action has at hand. Each applies to the session or request that was selected when it began."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import App
from textual.signal import Signal

from byre.client import channel
from byre.client.async_channel import ask
from byre.dashboard.background import background
from byre.dashboard.bars import Notice
from byre.dashboard.board import Board, Session
from byre.dashboard.dialogs.dialog import Sheet, Work
from byre.dashboard.lines import wrapped
from byre.dashboard.outbox import Outbox
from byre.dashboard.palette import Palette
from byre.dashboard.request_card import RequestCard
from byre.local.guard import Guard
from byre.model.errors import ByreError, cause_of


@dataclass
class Acting:
    app: App[None]
    board: Board
    palette: Palette
    notice: Notice
    card: RequestCard
    outbox: Outbox
    colours: str  # What the terminal answered, for new agents to choose their theme by.
    guard: Guard
    lend: Callable[..., None]
    show: Callable[[Session], None]
    redraw: Callable[[], None]
    updated: Signal[None]  # The board has changed.

    @property
    def _session(self) -> Session:
        if (session := self.board.selected) is None:
            raise ByreError("invalid", "no session is selected; c starts one")
        return session

    @property
    def _reachable(self) -> Session:
        if self.board.is_stale(session := self._session):
            away = f"the host {session['host']}" if session["host"] else "the daemon"
            raise ByreError("unavailable", f"{away} is away; byre keeps trying to reach it")
        return session

    def _origin(self) -> dict[str, Any]:
        return channel.origin() | {"colours": self.colours}

    def _do(self, work: Work, doing: str = "") -> None:
        """In the background, so that a slow host holds up nothing else."""

        async def run() -> None:
            try:
                await work()
            except (ByreError, OSError) as error:
                self.notice.warn(cause_of(error))

        self.notice.tell(doing)
        background(self.app, run)

    async def _call(self, done: str, method: str, **params: Any) -> Any:
        result = await ask(method, **params)
        notes = result.get("notes", ()) if isinstance(result, dict) else ()
        self.notice.tell(" ".join([done, *notes]), lasting=bool(notes))
        return result

    def _confirm(self, heading: str, lines: list[Text], choices: dict[str, tuple[str, Work]]) -> Awaitable[None]:
        return self.app.push_screen(Sheet(heading, partial(wrapped, lines), choices))
