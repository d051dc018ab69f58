"""What keeps a push service from taking byre for a nuisance."""

import asyncio
import time

import pytest

from byre.model.errors import ByreError
from byre.model.notice import Notice, Subscription
from byre.notify import push, web
from byre.notify.pauses import Pauses


def test_a_signed_token_is_used_for_up_to_an_hour_and_for_one_service():
    key, here, there = push.new_key(), Subscription("https://a/1", "", ""), Subscription("https://b/1", "", "")
    first = push.sign(here, key, None, 7200)
    assert push.sign(here, key, None, 7200 + 3599) == first
    assert push.sign(here, key, None, 7200 + 3600) != first
    assert push.sign(there, key, None, 7200) != first


@pytest.mark.parametrize(
    ("header", "left"),
    [("120", 110), ("Thu, 01 Jan 1970 00:02:00 GMT", 110), ("5", 0), (None, 0), ("soon", 0), ("-1", 0), ("9" * 400, 0)],
)
def test_retry_after_is_seconds_or_a_date(header, left):
    pauses = Pauses()
    pauses.note("here", header, 0.0)
    assert (pauses.left("here", 10, patience=600), pauses.left("there", 10, patience=0)) == (left, 0)


def test_a_retry_waits_as_long_as_it_is_asked_to_or_gives_up(receiver, monkeypatch):
    monkeypatch.setattr(web, "_RETRY_DELAYS", (0.0,))
    notice = Notice(occasion="finished", session="", name="it", agent="pi", text="")

    def send(retry_after):
        receiver.statuses["/hook"], receiver.retry_after["/hook"] = [503], retry_after
        asyncio.run(web.webhook(f"{receiver.url}/hook", notice, None, web.Options({}, True, Pauses())))

    began = time.monotonic()
    send("1")
    assert time.monotonic() - began >= 0.99
    with pytest.raises(ByreError, match="send nothing"):
        send("3600")
    assert receiver.posts("/hook").qsize() == 3
