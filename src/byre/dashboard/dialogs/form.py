"""A dialog of captioned fields, and the fields that such dialogs share."""

import asyncio
import os
from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.containers import Horizontal
from textual.suggester import Suggester
from textual.widget import Widget
from textual.widgets import Input

from byre.dashboard.board import Board, Session, root_of
from byre.dashboard.dialogs.dialog import Dialog, MessageField, field
from byre.dashboard.lines import Lines, clickable, label
from byre.local import wording

HERE = "this machine"


class Choice(Lines, can_focus=True):
    """One of a few words, by arrows, space, a first letter or a click."""

    def __init__(self, options: Sequence[str], value: str | None = None) -> None:
        super().__init__(self._options_in)
        self._options = options
        self.index = options.index(value) if value in options else 0

    @property
    def value(self) -> str:
        return self._options[self.index]

    def _word(self, index: int, option: str) -> Text:
        return label(f"● {option}", "bold") if index == self.index else label(f"○ {option}", "dim")

    def _options_in(self, width: int) -> list[Text]:
        lines = [Text()]
        for index, option in enumerate(self._options):
            word = clickable(self._word(index, option), pick=index)
            lines += [Text()] * (lines[-1].cell_len + word.cell_len > width)
            lines[-1] += word + "  "
        return lines

    def _point_at(self, index: int) -> None:
        self.index = index % len(self._options)
        self.show(self._options_in)

    def _pick(self, index: int) -> None:
        self._point_at(index)

    def _on_space(self) -> None:
        self._pick(self.index + 1)

    def on_key(self, event: events.Key) -> None:
        onwards = [(self.index + step) % len(self._options) for step in range(1, len(self._options) + 1)]
        if event.key == "space":
            self._on_space()
        elif event.key in ("left", "right"):
            self._point_at(self.index + (-1 if event.key == "left" else 1))
        elif named := [index for index in onwards if self._options[index][:1] == event.key]:
            self._point_at(named[0])

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("pick")) is not None:
            self._pick(index)


class Ticks(Choice):
    """Any of a few words. Space or a click ticks one."""

    def __init__(self, options: Sequence[str], ticked: Sequence[str]) -> None:
        super().__init__(options, next(iter(ticked), None))
        self._ticked = set(ticked)

    @property
    def values(self) -> list[str]:
        return [option for option in self._options if option in self._ticked]

    def _word(self, index: int, option: str) -> Text:
        word = label(f"[x] {option}", "bold") if option in self._ticked else label(f"[ ] {option}", "dim")
        word.stylize("reverse" * (self.has_focus and index == self.index))
        return word

    def _pick(self, index: int) -> None:
        self._ticked ^= {self._options[index]}
        self._point_at(index)

    def _on_space(self) -> None:
        self._pick(self.index)

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.show(self._options_in)


class _Folders(Suggester):
    """Those in use first, then those on disk."""

    def __init__(self, known: list[str]) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._known = known

    async def get_suggestion(self, value: str) -> str | None:
        def on_disk() -> list[str]:
            parent, start = os.path.split(value)
            try:
                with os.scandir(os.path.expanduser(parent) or ".") as entries:
                    names = [entry.name for entry in entries if entry.name.startswith(start) and entry.is_dir()]
            except (OSError, ValueError):
                return []
            return [os.path.join(parent, name) for name in sorted(names) if start and name.isprintable()]

        found = [folder for folder in self._known if folder.startswith(value)] or await asyncio.to_thread(on_disk)
        return found[0] if found else None


class Form(Dialog):
    DEFAULT_CLASSES = "covering"

    def lay_out(self, rows: dict[str, Widget]) -> None:
        self._rows = rows
        self._captions = {caption: Lines() for caption in rows}
        self.parts = [
            Horizontal(self._captions[caption].add_class("caption"), widget, classes="row")
            for caption, widget in rows.items()
        ]

    def submit(self) -> None:
        raise NotImplementedError

    def on_descendant_focus(self) -> None:
        for caption, widget in self._rows.items():
            focused = widget is self.focused
            self._captions[caption].say(Text(f"❯ {caption}", "bold") if focused else Text(f"  {caption}", "dim"))

    def press(self, key: str) -> bool:
        if key in ("up", "down") and not isinstance(self.focused, MessageField):
            (self.focus_next if key == "down" else self.focus_previous)()
        elif key == "enter":
            self.submit()
        else:
            return False
        return True


def folder_field(board: Board) -> Input:
    """It starts as the selected session's checkout, or else the current folder."""
    made = field(_folder_of(board.selected) if board.selected else wording.place(_current_folder(), 4096))
    made.suggester = _Folders([_folder_of(session) for session in board.present])
    return made


def folder_on(host: str | None, typed: str) -> str | None:
    """Only its own machine can resolve a host's folder."""
    folder = typed.strip()
    return folder or None if host else os.path.realpath(os.path.expanduser(folder or "."))


def _folder_of(session: Session) -> str:
    return root_of(session) if session["host"] else wording.place(root_of(session), 4096)


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return os.path.expanduser("~")
