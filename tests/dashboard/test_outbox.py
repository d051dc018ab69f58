import asyncio
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
from textual.app import App

from byre.dashboard import outbox
from byre.dashboard.board import Board
from byre.dashboard.dialogs.message import Message
from byre.model.errors import ByreError
from byre.model.turn import CANCELLED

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


@pytest.mark.parametrize(
    ("arrived", "again", "complaint", "sent"),
    [(True, "go", None, ["go"]), (True, "go!", "did arrive", ["go"]), (False, "go!", None, ["go", "go!"])],
)
def test_a_message_whose_answer_was_lost_is_asked_about_before_any_more_is_sent(
    monkeypatch, arrived, again, complaint, sent
):
    calls, is_away = [], True

    async def daemon(method, **params):
        if method == "turns.send":
            calls.append(params["text"])
        if is_away:
            raise ByreError("unavailable", "the host is down")
        is_void = method == "turns.confirm" and not arrived
        return {"id": "t", "phase": "ended" if is_void else "queued", "error": CANCELLED * is_void}

    monkeypatch.setattr(outbox, "ask", daemon)
    box = outbox.Outbox(Board(), Mock())
    with pytest.raises(ByreError, match="may have arrived"):
        asyncio.run(box.send(SESSION, "go"))
    is_away = False
    box.keep(SESSION, again)
    with pytest.raises(ByreError, match=complaint) if complaint else nullcontext():
        asyncio.run(box.send(SESSION, again))
    assert (calls, box.draft(SESSION)) == (sent, again if complaint else "")
