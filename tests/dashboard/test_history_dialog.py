import asyncio
from unittest.mock import AsyncMock, Mock

from textual.app import App

from byre.dashboard.board import Board
from byre.dashboard.dialogs import history

EMPTY = {"live": False, "updated": 0, "snippet": "", "ranges": []} | dict.fromkeys(("cwd", "host", "name", "branch"))


def test_history_keeps_its_words_and_goes_on_past_the_first_fifty(monkeypatch):
    asked, board, resume = [], Board(), AsyncMock()

    async def daemon(method, params, *_):
        asked.append(params["words"])
        return [EMPTY | {"agent": "pi", "title": str(number)} for number in range(min(params["limit"], 52))]

    monkeypatch.setattr(history, "call", daemon)

    async def browse():
        async with App().run_test() as pilot:
            for keys in ([*"ab", "escape"], []):
                await pilot.app.push_screen(history.History(board, Mock(selected=""), resume))
                await pilot.press(*keys)
            for keys in (["pagedown"] * 10, ["pagedown", "enter"], []):
                while any(not worker.is_finished for worker in pilot.app.workers):
                    await pilot.pause()
                await pilot.press(*keys)

    asyncio.run(browse())
    assert (asked[-1], resume.call_args.args[0]["title"]) == ("ab", "51")
