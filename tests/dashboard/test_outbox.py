import asyncio
from unittest.mock import Mock

import pytest
from textual.app import App

from byre.dashboard import outbox
from byre.dashboard.board import Board
from byre.dashboard.dialogs.message import Message

SESSION = {"id": "s", "name": "docs"}


@pytest.mark.parametrize(("key", "draft"), [("escape", "first\nab"), ("enter", "first")])
def test_a_message_that_comes_back_while_another_is_written_is_kept(monkeypatch, key, draft):
    sent = []

    async def daemon(method, text, **_):
        sent.append(text)
        return {"id": text, "phase": "queued"}

    monkeypatch.setattr(outbox, "ask", daemon)
    box = outbox.Outbox(Board(), Mock())

    async def write():
        await box.send(SESSION, "first")
        box.keep(SESSION, "a")
        async with App().run_test() as pilot:
            await pilot.app.push_screen(Message(SESSION, box))
            box.hear({"type": "turn.ended", "session": "s", "data": {"id": "first", "outcome": "failed", "error": ""}})
            await pilot.press("b", key)
            await pilot.app.workers.wait_for_complete()

    asyncio.run(write())
    assert (box.draft(SESSION), sent[1:]) == (draft, ["ab"] * (key == "enter"))
