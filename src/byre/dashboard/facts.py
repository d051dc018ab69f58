"""Wording that the list, the pane and the bars share."""

import time

from rich.text import Text

from byre.dashboard.lines import prose
from byre.local import wording


def age(since: float) -> str:
    """Without seconds, which would keep the screen busy."""
    return "<1m" if time.time() - since < 60 else wording.age(since)


def sentence(text: str) -> str:
    """A message of the daemon's, as a sentence."""
    return text if text.startswith("byre") else text[:1].upper() + text[1:]


def failure_text(message: str) -> Text:
    return prose(f"✗ {sentence(message)}", "red")
