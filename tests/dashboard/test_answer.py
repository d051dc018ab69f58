"""The scripted model asks only one simple question, so the richer kinds are put to the dialog directly."""

import asyncio

import msgspec
from textual.app import App

from byre.dashboard.dialogs.answer import Answer
from byre.dashboard.outbox import AnswerDraft
from byre.model.facts import Question
from byre.model.request import fit_answers


def test_several_questions_take_ticks_a_choice_and_free_text_and_leaving_loses_none():
    questions = [
        Question("Which tests?", ("unit", "slow, in a browser", "fuzz"), multiple=True),
        Question("How many?", ("2", "1")),
        Question("Anything else?"),
        Question("How many workers?", ("few", "many")),
    ]

    async def answer():
        given = asyncio.Queue()
        async with App().run_test() as pilot:
            request, draft = {"questions": msgspec.to_builtins(questions)}, AnswerDraft()
            await pilot.app.push_screen(Answer("docs", request, draft, given.put))
            await pilot.press("space", "down", "space", "enter", "enter", "pageup", "down", "enter", "enter")
            await pilot.press("n", "escape")
            await pilot.app.push_screen(Answer("docs", request, draft, given.put))
            await pilot.press("o", "enter", "2", "enter")
            return await given.get()

    assert fit_answers(questions, asyncio.run(answer())) == (("unit", "slow, in a browser"), ("1",), ("no",), ("2",))
