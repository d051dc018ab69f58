"""The one widget that most of the dashboard is made of: lines of text that scroll, and take clicks.

It takes `Text`, never a string, so nothing that an agent says can be read as markup.
"""

from collections.abc import Callable, Iterable, Sequence

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from byre.model.names import one_line
from byre.model.printable import printable

Line = Text | Callable[[], Text]  # A callable is called only if its line is in view.
Draw = Callable[[int], Sequence[Line]]  # From the width.

_STYLES = Console()
_FAINT = Style(dim=True)
_WHEEL = 3
_KEY_NAMES = {"escape": "esc", "question_mark": "?", "slash": "/"}


def label(text: str | None, style: str = "") -> Text:
    """Untrusted text, on one line."""
    return Text(one_line(text or "", 500), style)


def prose(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def dotted(parts: Iterable[Text]) -> Text:
    return Text("").join(Text.assemble((" · " * bool(n), "dim"), part) for n, part in enumerate(filter(None, parts)))


def wrapped(paragraphs: Iterable[Text], width: int) -> list[Text]:
    return [line for text in paragraphs for line in text.wrap(_STYLES, max(width, 2), overflow="fold", tab_size=4)]


def spread(left: Text, right: Text, width: int) -> Text:
    """Both on one line of exactly this width. The left is truncated if need be."""
    left, room = left.copy(), width - right.cell_len - bool(right)
    left.truncate(max(room, 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " " * bool(right), right)


def clickable(text: Text, **meta: str | int) -> Text:
    text.stylize(Style.from_meta(meta))
    return text


def legend(keys: str, does: str, style: str = "bold") -> Text:
    return Text.assemble((keys, style), (f" {does}", "dim"))


def hint(key: str, does: str, style: str = "bold") -> Text:
    """A key and what it does. A click on it presses the key."""
    return clickable(legend(_KEY_NAMES.get(key, key), does, style), press=key)


def hints(*each: Text) -> Text:
    return Text("  ").join(filter(None, each))


class Lines(Widget):
    ALLOW_SELECT = False

    def __init__(self, draw: Draw = lambda width: (), *, id: str | None = None, follows: bool = False) -> None:
        """One that `follows` stays at its end, unless the user has scrolled away from there."""
        super().__init__(id=id)
        self._draw = draw
        self._follows = self._at_end = follows
        self._drawn: tuple[int, Sequence[Line]] | None = None
        self._window: list[tuple[Text, str]] = []  # What is in view, each line with its piece of the scroll bar.
        self._measured = Size()
        self._base = Style()
        self.top = 0

    def show(self, draw: Draw, *, afresh: bool = False) -> None:
        before, self._draw, self._drawn = self._drawn, draw, None
        if afresh:
            self.top, self._at_end = 0, self._follows
        if self.styles.is_auto_height and (before is None or len(before[1]) != len(self._lines(self.size.width))):
            self.refresh(layout=True)
        self._repaint()

    def say(self, *paragraphs: Text, afresh: bool = False) -> None:
        self.show(lambda width: wrapped(filter(None, paragraphs), width), afresh=afresh)

    def _lines(self, width: int) -> Sequence[Line]:
        """The last column is the scroll bar's."""
        if self._drawn is None or self._drawn[0] != width:
            self._drawn = width, self._draw(max(width - 1, 1))
        return self._drawn[1]

    @property
    def hidden(self) -> int:
        """How many lines do not fit."""
        return max(0, len(self._lines(self.size.width)) - self.size.height)

    def slide(self, rows: int) -> None:
        self.top = min(max(self.top + rows, 0), self.hidden)
        self._at_end = self._follows and self.top == self.hidden
        self._repaint()

    def page(self, direction: int) -> None:
        self.slide(direction * max(1, self.size.height - 1))

    def reveal(self, first: int, last: int) -> None:
        self.slide(min(first, max(self.top, last + 1 - self.size.height)) - self.top)

    def _repaint(self) -> None:
        """Only the lines that have changed: with a hundred agents at work, most events change nothing in view."""
        self._measured = self.size
        (width, height), before = self.size, self._window
        if not width:
            return
        lines, hidden = self._lines(width), self.hidden
        self.top = hidden if self._at_end else min(self.top, hidden)
        length = max(1, height * height // len(lines)) if hidden else 0
        start = round(self.top / hidden * (height - length)) if hidden else 0
        self._window = [
            (Text.assemble(line() if callable(line) else line), "▕" if start <= y < start + length else " ")
            for y, line in enumerate(lines[self.top : self.top + height])
        ]
        changed = [y for y in range(height) if before[y : y + 1] != self._window[y : y + 1]]
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._measured != self.size:  # It may be drawn before it hears of its new size.
            self._repaint()
        self._base = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        text, bar = self._window[y] if y < len(self._window) else (Text(), " ")
        base, width = self._base, self._measured.width
        parts = [Segment(part.text, base + part.style) for part in text.render(_STYLES)]
        return Strip([*Segment.adjust_line_length(parts, width - 1, base), Segment(bar, base + _FAINT)], width)

    def on_resize(self) -> None:
        if self._measured != self.size:
            self._repaint()

    def on_mouse_scroll_down(self) -> None:
        self.slide(_WHEEL)

    def on_mouse_scroll_up(self) -> None:
        self.slide(-_WHEEL)

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("press"):
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
