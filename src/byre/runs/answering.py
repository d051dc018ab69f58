"""Answers a dialog with the keys that a person would press.

The screen is read again before each key, and none is pressed unless it shows the dialog that the person saw. No key is
pressed twice for one step, so one that is slow to take effect cannot land on the next dialog.
"""

import asyncio
from collections.abc import Callable

from byre.agents.menus import Menu
from byre.model.errors import ByreError
from byre.model.facts import Settlement
from byre.runs.console import Console
from byre.runs.dialogs import Dialog
from byre.system.tasks import happens

_SHOWS_WITHIN = 10.0
_FOLLOWS_WITHIN = 3.0
_STEADY, _MOST_REDRAWS = 0.4, 5
_LOOK_EVERY = 0.03
_LONGEST_WORDS = 2000


class Answering:
    def __init__(self, console: Console, fingerprint: str) -> None:
        self._console = console
        self._fingerprint = fingerprint
        self._session = console.run.session

    async def give(self, settlement: Settlement) -> None:
        """Returns once the last key has been written. Raises ByreError if the answer was not given."""
        self._console.require_keyboard()
        if not await self._until(lambda dialog: self._console.is_at_rest, _SHOWS_WITHIN):
            raise ByreError("conflict", f"no key was pressed: somebody is typing in {self._session.name!r}")
        menu = self._menu()
        if settlement.decision == "answer":
            ((answer,),) = settlement.answers
            if option := next((option for option in menu.answers if option.label == answer), None):
                await self._choose(menu.options.index(option))
            else:
                await self._write(menu, " ".join(answer.split()))
        elif option := menu.find(settlement.decision):
            await self._choose(menu.options.index(option))
        elif settlement.decision == "deny" and menu.choices.cancel:
            await self._press(menu.choices.cancel)
        else:
            raise ByreError("unsupported", "no key was pressed: this dialog has no such option")

    async def see_through(self) -> bool:
        """Whether the dialog goes. If the agent then asks whether the answer was meant, that is confirmed."""
        after = await self._after(self._fingerprint, _FOLLOWS_WITHIN)
        for _ in range(_MOST_REDRAWS):  # It may first show the answer as chosen.
            if not (after and after.rule) or not (newer := await self._after(after.fingerprint, _STEADY)):
                break
            after = newer
        if after and after.rule and after.rule.follows == "choice" and self._console.is_at_rest:
            await self._press("Enter")
            await self._after(after.fingerprint, _FOLLOWS_WITHIN)
        return after is not None

    async def _after(self, fingerprint: str, timeout: float) -> Dialog | None:
        return await self._until(lambda dialog: dialog.fingerprint != fingerprint, timeout)

    def _menu(self) -> Menu:
        dialog = self._console.dialog()
        if dialog.fingerprint != self._fingerprint or not dialog.menu or not self._console.is_at_rest:
            raise ByreError(
                "conflict", f"nothing was answered: what {self._session.name!r} asks has changed. Look again"
            )
        return dialog.menu

    async def _choose(self, place: int, *, confirm: bool = True) -> None:
        menu = self._menu()
        if key := menu.options[place].key:
            await self._press(key)
            return
        for _ in menu.options:
            if (selected := _selected(menu := self._menu())) in (place, None):
                break
            await self._press(menu.choices.moves[selected < place])
            await self._expect(lambda dialog: not dialog.menu or _selected(dialog.menu) not in (selected, None))
        if _selected(self._menu()) != place:
            raise self._stuck()
        if confirm:
            await self._press("Enter")

    async def _write(self, menu: Menu, words: str) -> None:
        if (option := menu.own_words) is None or len(words) > _LONGEST_WORDS:
            raise ByreError("invalid", f"this dialog takes one of its options, or {_LONGEST_WORDS} characters at most")

        def is_open(dialog: Dialog) -> bool:
            return dialog.fingerprint == self._fingerprint or bool(dialog.rule and dialog.rule.follows == "own_words")

        before, screen = self._console.last_output, self._console.text(None)
        await self._choose(menu.options.index(option), confirm=menu.choices.own_words == "opens")
        if option.key or menu.choices.own_words == "opens":
            await self._until(lambda _: self._console.last_output > before, _FOLLOWS_WITHIN)
            await asyncio.sleep(0.2)  # Its field takes the keyboard only after it has been drawn.
        await self._expect(is_open)
        await self._written(self._console.type_text(words, pasted=menu.choices.pastes))
        end = "".join(words.split())[-12:]

        def has_words(dialog: Dialog) -> bool:
            now = self._console.text(None)
            return is_open(dialog) and any(_count(now, sign) > _count(screen, sign) for sign in (end, "[Paste"))

        await self._expect(has_words)
        await asyncio.sleep(0.1)  # An Enter that comes with the text would be taken as part of it.
        await self._expect(is_open)
        await self._press("Enter")

    async def _press(self, key: str) -> None:
        await self._written(self._console.tap(key))

    async def _written(self, done: asyncio.Event) -> None:
        if not await happens(done, _SHOWS_WITHIN):
            raise ByreError("timeout", f"{self._session.name!r} is not reading its input; look at its screen")

    async def _expect(self, test: Callable[[Dialog], bool]) -> None:
        if not await self._until(test, _SHOWS_WITHIN) or not self._console.is_at_rest:
            raise self._stuck()

    def _stuck(self) -> ByreError:
        way = "focus" if self._session.is_observed else "attach"
        return ByreError(
            "conflict", "nothing was answered: the dialog did not follow", f"use `byre {way} {self._session.id}`"
        )

    async def _until(self, test: Callable[[Dialog], bool], timeout: float) -> Dialog | None:
        deadline = self._session.clock.now() + timeout
        while self._session.clock.now() < deadline and not self._console.run.record.stop:
            await self._console.refresh()
            if test(dialog := self._console.dialog()):
                return dialog
            await asyncio.sleep(_LOOK_EVERY)
        return None


def _selected(menu: Menu) -> int | None:
    return menu.options.index(menu.selected) if menu.selected else None


def _count(screen: str, sign: str) -> int:
    return "".join(character for character in screen if character.isalnum() or character in sign).count(sign)
