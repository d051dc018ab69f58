"""A session's turns: showing one, and taking them back. An undo is shown before it is made."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rich.text import Text

from byre.client.async_channel import ask
from byre.client.channel import new_key
from byre.dashboard.board import Session
from byre.dashboard.dialogs.dialog import Dialog, Reading
from byre.dashboard.facts import sentence
from byre.dashboard.lines import Lines, hint, hints, prose, spread, wrapped
from byre.dashboard.palette import Palette
from byre.local import wording


class Turns(Dialog):
    DEFAULT_CLASSES = "covering"

    def __init__(self, session: Session, palette: Palette, show: Callable[[int], None]) -> None:
        offers = hint("enter", "show"), hint("u", "undo this and all later"), hint("r", "redo")
        super().__init__(f"Turns of {session['name']}", *offers)
        self._session = session["id"]
        self._palette = palette
        self._show = show
        self._turns: list[dict[str, Any]] = []
        self._index = 0
        self._list = Lines(lambda width: [Text("Reading…", "dim")], id="text")
        self.parts = [self._list]

    def on_mount(self) -> None:
        self.quietly(self._load)

    async def _load(self) -> None:
        self._turns = (await ask("sessions.turns", session=self._session))[::-1]
        changing = (index for index, turn in enumerate(self._turns) if turn["changes"]["files"] and not turn["undone"])
        self._select(next(changing, 0))

    def _select(self, index: int) -> None:
        self._index = min(max(index, 0), max(len(self._turns) - 1, 0))
        self._list.show(self._rows)
        self._list.reveal(self._index, self._index)

    def _rows(self, width: int) -> list[Text]:
        rows = []
        for index, turn in enumerate(self._turns):
            number, _, changes, _, marks, prompt = wording.turn_cells(turn)
            pointer = Text("❯ " if index == self._index else "  ", "bold")
            rows.append(spread(pointer + hints(number, marks, prompt), changes, width))
            rows[-1].style = self._palette.selected if index == self._index else ""
        return rows or [Text("It has not finished a turn yet.", "dim")]

    def press(self, key: str) -> bool:
        number = self._turns[self._index]["number"] if self._turns else 0
        if key == "q":
            self.cancel()
        elif key == "enter" and number:
            self._show(number)
        elif key == "u" and number:
            self.quietly(partial(self._offer, "undo", to=number - 1))
        elif key == "r":
            self.quietly(partial(self._offer, "redo"))
        else:
            self._select(self._index + {"down": 1, "j": 1, "up": -1, "k": -1}.get(key, 0))
        return True

    async def _offer(self, verb: str, **params: int) -> None:
        call = partial(ask, f"sessions.{verb}", session=self._session, **params)
        planned, key = await call(dry_run=True), new_key()
        which = f"turn{'s' * (len(planned['turns']) > 1)} {', '.join(map(str, planned['turns']))}"

        async def carry_out() -> None:
            done = await call(plan=planned["plan"], key=key)
            await self._load()
            said = f"Undid {which}. r brings it back." if verb == "undo" else f"Redid {which}."
            self._status.say(Text(said), *(prose(sentence(note), "dim") for note in done["notes"]))

        lines = [prose(f"▲ {sentence(warning)}", f"bold {self._palette.amber}") for warning in planned["warnings"]]
        lines += [Text(f"Its branch moves to {planned['commit'][:7]}.")] if planned["commit"] else []
        way_back = "Redo" if verb == "undo" else "Undo"
        lines.append(Text(f"This changes {wording.counted(len(planned['files']), 'file')}. {way_back} reverses it."))
        lines += [
            *(prose(f"  {path}") for path in planned["files"][:15]),
            *[Text(f"  and {len(planned['files']) - 15} more")] * (len(planned["files"]) > 15),
        ]
        lines += [prose(sentence(note), "dim") for note in planned["notes"]]
        heading, does = f"{verb.title()} {which}?", verb + " anyway" * bool(planned["warnings"])
        if self.is_current:
            await self.app.push_screen(Reading(heading, partial(wrapped, lines), {"y": (does, carry_out)}))
