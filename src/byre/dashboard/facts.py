"""Wording that the list, the pane and the bars share."""

import time

from rich.text import Text

from byre.dashboard.board import Host, Request, Session
from byre.dashboard.lines import label
from byre.local import wording


def age(since: float) -> str:
    """Without seconds, which would keep the screen busy."""
    return "<1m" if time.time() - since < 60 else wording.age(since)


def sentence(text: str) -> str:
    """A message of the daemon's, as a sentence."""
    return text if text.startswith("byre") else text[:1].upper() + text[1:]


def about(session: Session, requests: list[Request]) -> Text:
    if requests:
        return label(requests[0]["summary"])
    if session["state"] in ("blocked", "error", "background") and session["reason"]:
        return label(session["reason"])
    return label(session["title"], "dim")


def conflicts(session: Session) -> Text:
    return Text("conflicts" if session["conflicts"] else "", "red")


def host_state(host: Host) -> Text:
    return label(f"✗ {host['state']}", "red") if host["state"] == "down" else label(f"… {host['state']}", "cyan")
