"""Answering a request's questions, one after the other."""

from collections.abc import Awaitable, Callable
from typing import Any

from rich.text import Text
from textual import events

from byre.dashboard.board import Request
from byre.dashboard.dialogs.dialog import Dialog, field
from byre.dashboard.lines import Lines, clickable, hint, label, legend, prose, wrapped
from byre.dashboard.outbox import AnswerDraft
from byre.local import wording
from byre.model.request import Reply


class Answer(Dialog):
    def __init__(
        self, name: str, request: Request, draft: AnswerDraft, submit: Callable[[list[str | Reply]], Awaitable[object]]
    ) -> None:
        super().__init__(f"Answer {name}", legend("↑↓", "choose"), hint("enter", "answer"))
        self._questions: list[dict[str, Any]] = request["questions"]
        self._submit = submit
        self._draft = draft
        self._options = Lines(self._draw, id="text")
        self._field = field()
        self.parts = [self._options, self._field]
        self._show_question(draft.typed)

    @property
    def _question(self) -> dict[str, Any]:
        return self._questions[len(self._draft.answers)]

    def _turn_to(self, answers: list[str | Reply], typed: str = "") -> None:
        self._draft.answers, self._draft.cursor, self._draft.ticked = answers, 0, frozenset()
        self._show_question(typed)

    def _show_question(self, typed: str) -> None:
        question, self._field.value, self._field.select_on_focus = self._question, typed, False
        self._field.cursor_position = len(typed)
        own = "your own answer" if question["free_text"] else "its number"
        self._field.placeholder = "or " * bool(question["options"]) + f"type {own}"

    def _draw(self, width: int) -> list[Text]:
        question, count = self._question, len(self._questions)
        lines = [prose(f"({len(self._draft.answers) + 1} of {count}) " * (count > 1) + question["text"], "bold")]
        for index, (option, description) in enumerate(wording.options(question)):
            pointer = "❯ " if index == self._draft.cursor and not self._field.value else "  "
            box = ("[x] " if index in self._draft.ticked else "[ ] ") * question["multiple"]
            about = prose(f" — {description}" * bool(description), "dim")
            lines.append(clickable(Text.assemble(pointer, box, f"{index + 1}. ", label(option), about), option=index))
        lines += [Text("Space ticks one; several are allowed.", "dim")] * question["multiple"]
        lines += [hint("pageup", "the question before")] * bool(self._draft.answers)
        return [*wrapped(lines, width), Text()]

    def on_input_changed(self) -> None:
        if self._field.value == " ":
            self._field.value = ""
            self._tick()
        self._options.show(self._draw)

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("option")) is not None:
            self._draft.cursor, self._field.value = index, ""
            self._tick()
            self._options.show(self._draw)

    def _tick(self) -> None:
        if self._question["multiple"]:
            self._draft.ticked ^= {self._draft.cursor}

    def cancel(self) -> None:
        self._draft.typed = self._field.value
        self.dismiss()

    def commits(self, key: str) -> bool:
        return key == "enter"

    def press(self, key: str) -> bool:
        if key in ("up", "down") and self._question["options"]:
            self._draft.cursor = (self._draft.cursor + (1 if key == "down" else -1)) % len(self._question["options"])
        elif key == "pageup" and self._draft.answers:
            *earlier, last = self._draft.answers
            self._turn_to(earlier, last if isinstance(last, str) else last.text)
        elif key != "enter":
            return False
        elif (given := self._given()) and len(self._draft.answers) + 1 < len(self._questions):
            self._turn_to(self._draft.answers + given)
        elif given:
            self.attempt(lambda: self._submit(self._draft.answers + given))
        self._options.show(self._draw)
        return True

    def _given(self) -> list[str | Reply]:
        """The answer to this question, or nothing if there is none yet."""
        options, typed = self._question["options"], self._field.value
        ticked = tuple(options[index] for index in sorted(self._draft.ticked))
        if typed.strip():
            return [Reply(ticked, typed) if self._question["free_text"] else typed]
        return [Reply(ticked or (options[self._draft.cursor],))] if options else []
