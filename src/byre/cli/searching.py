"""A search of the history, with a progress bar if the index has much to catch up on."""

from __future__ import annotations

import sys
import time

from byre.cli import talk
from byre.client import channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rich.progress import Progress

_SHOW_AFTER = 0.5
_MUCH = 100e6


def search(**params: Any) -> Any:
    began = time.monotonic()
    bars: list[Progress] = []

    def hear(method: str, news: Any) -> None:
        talk.hear(method, news)
        if method == "progress" and news["total"] > _MUCH and not news["done"] and not sys.stderr.isatty():
            talk.note(f"indexing {news['total'] / 1e6:.0f} MB of conversations first; later searches are quick")
        if method != "progress" or not sys.stderr.isatty() or time.monotonic() - began < _SHOW_AFTER:
            return
        if not bars:
            from rich.progress import DownloadColumn

            from byre.cli.look import progress

            bars.append(progress("Indexing conversations", None, DownloadColumn()))
            bars[0].start()
        bars[0].update(bars[0].task_ids[0], completed=news["done"], total=news["total"])

    try:
        return channel.call("history.search", params, hear=hear)
    finally:
        for bar in bars:
            bar.stop()
