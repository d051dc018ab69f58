"""Interrupting the turn that a person saw, and no later one."""

from typing import Any

from byre.client.async_channel import ask


async def interrupt_shown(session: dict[str, Any]) -> None:
    """`session` is as it was shown when the key was pressed."""
    stamp = await ask("sessions.stamp", session=session["id"])
    await ask("sessions.interrupt", session=session["id"], turn=session["turn"] or "", stamp=stamp)
