"""Asking a terminal to show a notification."""

from byre.model.names import one_line


def alert(text: str) -> str:
    """OSC 9, where text that began with a number would be another command, and a bell for terminals without it."""
    return f"\x1b]9;byre: {one_line(text, 300)}\x1b\\\a"
