"""A dialog closes only by the user's key, and only once what it asked for has worked.

So nothing typed is lost to a refusal, and no typing ever falls through to the dashboard as commands.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, TextArea

from byre.dashboard.background import background
from byre.dashboard.bars import Notice
from byre.dashboard.facts import failure_text
from byre.dashboard.lines import Draw, Lines, hint, hints
from byre.dashboard.repeats import REPEATED, TOO_SOON
from byre.model.errors import ByreError, cause_of
from byre.model.names import one_line

Work = Callable[[], Awaitable[object]]


def field(value: str = "", placeholder: str = "") -> Input:
    made = Input(value, placeholder, compact=True)
    made.cursor_blink = False
    return made


class MessageField(TextArea):
    """Leaves Enter to the dialog."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.prevent_default()
        elif event.key in ("shift+enter", "alt+enter", "ctrl+j"):
            event.stop()
            self.insert("\n")


class Dialog(ModalScreen[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
    ]

    def __init__(self, heading: str, *offers: Text) -> None:
        super().__init__()
        self._heading = heading
        self._offers = Lines(id="offers")
        self.offer(*offers, hint("escape", "cancel" if offers else "close"))
        self._status = Lines(id="status")
        self._busy = False
        self.parts: Sequence[Widget] = ()

    def press(self, key: str) -> bool:
        """Returns whether it was one of this dialog's own keys."""
        raise NotImplementedError

    def commits(self, key: str) -> bool:
        """Whether this key would now do something that a held or doubled key must not."""
        return False

    def cancel(self) -> None:
        self.dismiss()

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title = Content(one_line(self._heading, 70))
            yield from self.parts
            yield self._status
            yield self._offers

    def on_mount(self) -> None:
        self.set_focus(next(iter(self.focus_chain), None))

    def on_key(self, event: events.Key) -> None:
        if not self.is_current:
            event.stop()
        elif event.key in ("escape", "ctrl+c"):
            event.stop()
            self.cancel()
        elif event in REPEATED and not self._busy and self.commits(event.key):
            event.stop()
            self.complain(TOO_SOON)
        elif self._busy or self.press(event.key):
            event.stop()

    def offer(self, *offers: Text) -> None:
        self._offers.show(lambda width: [Text(), hints(*offers)])

    def complain(self, failure: str) -> None:
        self._status.say(failure_text(failure))

    def _report(self, app: App[object], failure: str) -> None:
        """This dialog may have been closed meanwhile, and another may cover the notices."""
        if self in app.screen_stack:
            self.complain(failure)
            return
        app.query_one(Notice).warn(failure)
        if isinstance(app.screen, Dialog) and app.screen.has_class("covering"):
            app.screen.complain(failure)

    def attempt(self, work: Work, doing: str = "One moment…") -> None:
        """It goes on if the dialog is cancelled meanwhile."""
        app = self.app

        async def run() -> None:
            try:
                await work()
            except (ByreError, OSError) as error:
                self._busy = False
                self._report(app, cause_of(error))
            else:
                if app.screen is self:
                    self.dismiss()

        self._busy = True
        self._status.say(Text(doing, "dim"))
        background(app, run)

    def quietly(self, work: Work) -> None:
        """Unlike an attempt, it leaves this dialog open."""
        app = self.app

        async def run() -> None:
            try:
                await work()
            except (ByreError, OSError) as error:
                self._report(app, cause_of(error))

        self._status.say()
        background(app, run)


class Sheet(Dialog):
    """Something to read, and maybe keys that act on it."""

    DEFAULT_CLASSES = "covering"

    def __init__(self, heading: str, draw: Draw, choices: dict[str, tuple[str, Work]] | None = None) -> None:
        self._choices = choices or {}
        super().__init__(heading, *(hint(key, does) for key, (does, _) in self._choices.items()))
        self._text = Lines(draw, id="text")
        self.parts = [self._text]

    def commits(self, key: str) -> bool:
        return key in self._choices

    def press(self, key: str) -> bool:
        if key in self._choices:
            self.attempt(self._choices[key][1])
        elif key in ("n", "N", "q", "question_mark") or (key == "enter" and not self._choices):
            self.cancel()
        elif key in ("pageup", "pagedown", "space"):
            self._text.page(-1 if key == "pageup" else 1)
        else:
            far = self._text.hidden
            self._text.slide({"down": 1, "j": 1, "up": -1, "k": -1, "end": far, "home": -far}.get(key, 0))
        self._point_to_more()
        return True

    def on_resize(self) -> None:
        self.call_after_refresh(self._point_to_more)

    def _point_to_more(self) -> None:
        for box in self.query("#dialog"):
            box.border_subtitle = "↓ more" * (self._text.top < self._text.hidden)


class Reading(Sheet):
    """Its keys act only once its end is in view. Until then they turn the page."""

    def commits(self, key: str) -> bool:
        return super().commits(key) and self._text.top >= self._text.hidden and self._text.size.height > 0

    def press(self, key: str) -> bool:
        return super().press("pagedown" if key in self._choices and not self.commits(key) else key)


class Line(Dialog):
    """Asks for one line."""

    def __init__(
        self,
        heading: str,
        does: str,
        submit: Callable[[str], Awaitable[object]],
        value: str = "",
        empty: str = "",
        keep: Callable[[str], None] = lambda text: None,
    ) -> None:
        """`keep` is given what has been typed, if the user leaves."""
        super().__init__(heading, hint("enter", does))
        self._field = field(value, empty)
        self._submit = submit
        self._keep = keep
        self.parts = [self._field]

    def cancel(self) -> None:
        self._keep(self._field.value)
        super().cancel()

    def press(self, key: str) -> bool:
        if key == "enter":
            text = self._field.value
            self.attempt(lambda: self._submit(text))
        return key == "enter"


class Filter(Dialog):
    """Takes effect as it is typed."""

    def __init__(self, words: str, apply: Callable[[str], None]) -> None:
        super().__init__("Filter", hint("enter", "keep"))
        self._field = field(words, "name, agent, state, workspace, branch or host")
        self._apply = apply
        self.parts = [self._field]

    def on_input_changed(self) -> None:
        if self.is_current:
            self._apply(self._field.value.strip())

    def cancel(self) -> None:
        self._apply("")
        self.dismiss()

    def press(self, key: str) -> bool:
        if key == "enter":
            self._apply(self._field.value.strip())
            self.dismiss()
        return key == "enter"
