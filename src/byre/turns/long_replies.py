"""A very long reply is stored once, in parts. In its turn, its event and its log it would take 15 times its size."""

from msgspec import structs

from byre.model.turn import Turn
from byre.store.journal import Journal
from byre.store.retention import REPLY_DROPPED
from byre.system.platform import PLATFORM

LONGEST_WHOLE = 8 << 20  # Characters.
_PART = 60_000
_IN_EVENT = "its reply is too long for an event; ask for the turn"


def is_long(turn: Turn) -> bool:
    return len(turn.reply or "") > LONGEST_WHOLE


def for_event(turn: Turn) -> Turn:
    return _without_reply(turn, _IN_EVENT)


def store(journal: Journal, turn: Turn) -> None:
    """Without its parts, the turn reads like any other whose reply has been pruned."""
    journal.put("ended_turns", turn.id, _without_reply(turn, REPLY_DROPPED))
    if turn.reply and is_long(turn):
        for start in range(0, len(turn.reply), _PART):
            journal.put("reply_parts", f"{turn.id} {start:012}", turn.reply[start : start + _PART].encode())
        journal.after(PLATFORM.return_memory)


async def restored(journal: Journal, turn: Turn) -> Turn:
    if turn.reply is not None:
        return turn
    await journal.committed()
    parts = await journal.query("SELECT CAST(body AS TEXT) FROM reply_parts WHERE turn = ? ORDER BY id", turn.id)
    if not parts:
        return turn
    error = "" if turn.error == REPLY_DROPPED else turn.error
    return structs.replace(turn, reply="".join(part for (part,) in parts), error=error)


def _without_reply(turn: Turn, why: str) -> Turn:
    return structs.replace(turn, reply=None, error=turn.error or why) if is_long(turn) else turn
