"""The dashboard: its layout, and the way from a key or an event to the screen."""

import asyncio
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container
from textual.reactive import Reactive
from textual.screen import Screen
from textual.signal import Signal
from textual.timer import Timer

from byre.client.async_channel import ask
from byre.dashboard import bars, keys, task_facts, terminal
from byre.dashboard.background import background
from byre.dashboard.bars import Notice
from byre.dashboard.board import Board, Event, Session, needs_attention
from byre.dashboard.lines import Lines
from byre.dashboard.link import Link
from byre.dashboard.outbox import Outbox
from byre.dashboard.palette import Palette
from byre.dashboard.pane import Pane
from byre.dashboard.pastes import keep_pastes_whole
from byre.dashboard.repeats import REPEATED, TOO_SOON
from byre.dashboard.session_list import SessionList
from byre.dashboard.welcome import Welcome
from byre.local.guard import REPEATS_WITHIN, Guard
from byre.model.errors import ByreError, cause_of
from byre.model.printable import printable
from byre.terminal.alert import alert
from byre.terminal.attach_keys import colours_in

if TYPE_CHECKING:
    from byre.dashboard.actions import Actions

_WIDTHS = [(0, "stacked"), (110, "side-by-side")]
_HEIGHTS = [(0, "low"), (30, "high")]
_ALERT_LASTS = 2.0  # An older one came while the terminal was lent to `attach`, which showed it.
_BETWEEN_UPDATES = 0.1
_AGES_EVERY = 15.0
_READ_AFTER = 1.0  # A session is marked as read only once it has been selected this long.


class Dashboard(App[None], inherit_bindings=False):
    CSS_PATH = "dashboard.tcss"
    ENABLE_COMMAND_PALETTE = False
    theme = Reactive("ansi-dark")  # The terminal's own colours, so it serves a light one too.
    HORIZONTAL_BREAKPOINTS, VERTICAL_BREAKPOINTS = _WIDTHS, _HEIGHTS

    def __init__(self, board: Board, colours: str) -> None:
        """`colours` is what the terminal answered when asked for its own."""
        self._colours = colours
        self._palette = palette = Palette.of(colours_in(colours.encode()))
        super().__init__()
        self._board = board
        self._totals, self._notes, self._footer = Lines(id="totals"), Lines(id="notes"), Lines(id="footer")
        self._list = SessionList(board, palette, self._select)
        self._notice = Notice(palette)
        self._outbox = Outbox(board, self._notice)
        self._pane = Pane(board, palette, self._outbox)
        self._body = Container(self._list, self._pane, id="body")
        self._welcome = Welcome(board)
        self._link = Link(board, self._update_soon, self._hear)
        self._updated = Signal[None](self, "updated")
        self._next_update: asyncio.TimerHandle | None = None
        self._read_timer: Timer | None = None
        self._window_title = ""
        self._guard, self._turn_guard = Guard(), Guard()
        self._target: tuple[str | None, str | None] = (None, None)  # The selected session, and its turn.

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"rule": self._palette.rule, "amber": self._palette.amber.replace("yellow", "ansi_yellow")}

    def get_default_screen(self) -> Screen[None]:
        """With the layout for its size from the start, or everything would be drawn twice."""
        sizes = zip((_WIDTHS, _HEIGHTS), os.get_terminal_size(), strict=True)
        return Screen(classes=" ".join(max(step for step in steps if step[0] <= size)[1] for steps, size in sizes))

    def compose(self) -> ComposeResult:
        yield from (self._totals, self._notes, self._body, self._welcome, self._notice, self._footer)

    def on_mount(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        self.screen_change_signal.subscribe(self, self._on_dialog_toggled, immediate=True)
        self.app_resume_signal.subscribe(self, self._resumed, immediate=True)
        self._connect()
        self._update()
        self.set_interval(_AGES_EVERY, self._update)

    def _on_dialog_toggled(self, screen: Screen[object]) -> None:
        self._pane.card.disarm()  # A dialog's last key, pressed twice, must not settle the request behind it.
        self.screen_stack[0].set_class(screen.has_class("covering"), "covered")
        self._update_soon()

    # From the daemon to the screen.

    def _connect(self) -> None:
        background(self, self._link.run, replacing="link")

    def _hear(self, event: Event, late: bool) -> None:
        self._outbox.hear(event)
        if not late:
            self._pane.preview.hear(event)
        if event["type"] == "warning":
            self._notice.warn(event["data"]["message"])
        elif event["type"] == "alert" and self._driver and time.time() - event["at"] < _ALERT_LASTS:
            self._driver.write(alert(event["data"]["text"]))
        elif event["type"] == "notice" and (drained := task_facts.drained(event["data"])):
            self._notice.offer(drained, "w", "show")
        elif event["type"] == "reload":
            self._update()

    def _update_soon(self) -> None:
        if self._next_update is None:
            self._next_update = asyncio.get_running_loop().call_later(_BETWEEN_UPDATES, self.call_later, self._update)

    def _update(self) -> None:
        board, self._next_update = self._board, None
        board.arrange()
        self._follow_target()
        self._body.display, self._welcome.display = bool(board.listed), not board.listed
        self._list.update()
        self._pane.update()
        if not board.listed:
            self._welcome.update()
        self._totals.show(partial(bars.totals, board, self._palette))
        self._notes.say(*bars.lasting_problems(board, self._palette))
        self._footer.show(partial(keys.footer, board))
        self._updated.publish(None)
        count = bars.state_counts(board)["blocked"]
        title = f"[{count} need{'s' * (count == 1)} you] " * (count > 0) + "byre"
        if title != self._window_title and self._driver:
            self._window_title = title
            self._driver.write(f"\x1b]2;{title}\x07")

    def _follow_target(self) -> None:
        """A key meant for one session or turn must not apply to the one that replaces it."""
        selected, (session, turn) = self._board.selected, self._target
        self._target = (selected["id"], selected["turn"]) if selected else (None, None)
        if session and session != self._target[0]:
            self._guard.target_changed()
        elif turn and turn != self._target[1]:
            self._turn_guard.target_changed()

    # From the user.

    async def on_event(self, event: events.Event) -> None:
        """Keys are handled here, one at a time, so what is typed right after `s` is a message, not commands."""
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        if self._guard.is_repeat(event.key):
            REPEATED.add(event)
        if take_key := getattr(self.screen, "take_key", None):
            await take_key(event)
        elif len(self.screen_stack) > 1:
            await super().on_event(event)
        elif key := keys.KEYS.get(event.key):
            self._notice.clear()
            try:
                if key.action in keys.GUARDED:
                    self._require_deliberate(event, key.action)
                await self._act(key.action, event.key)
            except ByreError as error:
                self._notice.warn(cause_of(error))

    def _require_deliberate(self, event: events.Key, action: str) -> None:
        self._update()  # The action must see the same state as the guard.
        if event in REPEATED:
            self._pane.card.disarm(REPEATS_WITHIN)
            raise ByreError("conflict", TOO_SOON)
        if self._guard.target_is_new or (action == "interrupt" and self._turn_guard.target_is_new):
            raise ByreError("conflict", "nothing was done: the session or its turn has just changed. Look again")

    async def _act(self, action: str, key: str) -> None:
        board, preview = self._board, self._pane.preview
        moves: dict[str, Callable[[], object]] = {
            "down": lambda: self._select(board.step(1)),
            "up": lambda: self._select(board.step(-1)),
            "first": lambda: self._select(board.step(-len(board.listed))),
            "last": lambda: self._select(board.step(len(board.listed))),
            "next_needing_attention": partial(self._go_to_next_needing_attention, 1),
            "previous_needing_attention": partial(self._go_to_next_needing_attention, -1),
            "only_attention": lambda: self._set_filter(board.words, not board.only_attention),
            "show_all": self._show_all,
            "toggle_preview": self._toggle_preview,
            "enlarge": lambda: self._body.toggle_class("enlarged"),
            "page_up": partial(preview.page, -1),
            "page_down": partial(preview.page, 1),
            "suspend": self.action_suspend_process,
            "quit": self.exit,
        }
        if action in moves:
            moves[action]()
        elif action == "filter":
            from byre.dashboard.dialogs.dialog import Filter

            await self.push_screen(Filter(board.words, lambda words: self._set_filter(words, board.only_attention)))
        else:
            await getattr(self._actions, action)(*([int(key)] if action == "choose" else []))

    @cached_property
    def _actions(self) -> "Actions":
        from byre.dashboard.actions import Actions

        parts = (self._board, self._palette, self._notice, self._pane.card, self._outbox)
        ways = (self._lend, self._show, self._update_soon)
        return Actions(self, *parts, self._colours, self._guard, *ways, self._updated)

    def _select(self, session: str | None) -> None:
        """Only selecting a session marks it as read. An open dashboard does not."""
        if session is None:
            return
        self._board.chosen, self._target = session, (None, None)
        self._update()
        if self._read_timer:
            self._read_timer.stop()
        if (shown := self._board.selected) and shown["unread"]:
            self._read_timer = self.set_timer(_READ_AFTER, lambda: background(self, partial(self._mark_read, shown)))

    async def _mark_read(self, session: Session) -> None:
        now = self._board.selected
        if now and (now["id"], now["since"]) == (session["id"], session["since"]) and not self._board.is_stale(now):
            with suppress(ByreError, OSError):  # It then stays unread.
                await ask("sessions.seen", session=session["id"])

    def _go_to_next_needing_attention(self, direction: int) -> None:
        if session := self._board.next_needing_attention(direction):
            self._select(session)
        else:
            self._notice.tell("Nothing in the list needs you.")

    def _set_filter(self, words: str, only_attention: bool) -> None:
        board = self._board
        if only_attention and not board.only_attention and not (board.selected and needs_attention(board.selected)):
            board.chosen = None
        board.words, board.only_attention, self._target = words, only_attention, (None, None)
        self._update()

    def _show_all(self) -> None:
        self._body.remove_class("enlarged")
        self._set_filter("", False)

    def _show(self, session: Session) -> None:
        """Selects a session that was just started, whose event may still be on its way."""
        if self._board.sessions.get(session["id"], {"since": 0})["since"] < session["since"]:
            self._board.sessions[session["id"]] = session
        self._board.words = ""
        self._select(session["id"])

    def _toggle_preview(self) -> None:
        preview = self._pane.preview
        preview.prefers_conversation = not preview.prefers_conversation
        self._notice.tell("Showing conversations." if preview.prefers_conversation else "Showing screens.")
        self._update()

    def _lend(self, *words: str, paged: bool = False) -> None:
        self._notice.clear()
        status, said = terminal.lend(self, *words, paged=paged)
        if said:
            self._notice.warn(said) if status else self._notice.tell(said, lasting=True)

    def _resumed(self, _: object) -> None:
        self._window_title = ""
        self._pane.card.disarm()
        self._connect()  # Listing again is quicker than replaying the events that were missed.
        self.screen.refresh()


def run(colours: str) -> int:
    os.write(1, terminal.SAVE_TITLE)
    keep_pastes_whole()
    board = Board()
    dashboard = Dashboard(board, colours)
    try:
        dashboard.run()
    finally:
        with suppress(OSError):  # The terminal may be gone.
            os.write(1, terminal.RESTORE_TITLE)
            for session, draft in board.drafts.items():
                print(printable(f"Not sent to {board.sessions.get(session, {}).get('name', session)}:\n{draft}"))
            if prompt := board.start_draft.get("prompt", "").strip():
                print(printable(f"Not started as a session:\n{prompt}"))
            if prompt := board.task_draft.get("prompt", "").strip():
                print(printable(f"Not added as a task:\n{prompt}"))
    return dashboard.return_code or 0
