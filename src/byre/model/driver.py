"""Who drives a terminal. One viewer types and sets the size; the rest watch."""

from typing import Literal

Role = Literal["driver", "watcher"]

# "drive" fails if there is a driver already, "any" then watches instead, and "take" replaces the driver.
WantedRole = Literal["drive", "any", "take", "watch"]


def seat(wish: WantedRole, driven: bool) -> Role | None:
    """The role that a new viewer gets, or None if it must be told that the session is busy."""
    if wish == "watch":
        return "watcher"
    if wish == "take" or not driven:
        return "driver"
    return "watcher" if wish == "any" else None
