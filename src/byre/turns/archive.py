"""Writes the transcript of an agent that has none which byre can read."""

import asyncio
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from byre.agents import recorded
from byre.agents.shapes import number
from byre.agents.sources import JSON_LINES, Message
from byre.core.session import Session
from byre.model.turn import Turn
from byre.runs.runs import Runs
from byre.turns.merge import exchange_of
from byre.turns.recorder import Recorder

_CATCH_UP = 5  # Turns that a daemon did not live to write are written with the next.


class Archive(Struct):
    runs: Runs
    recorder: Recorder

    async def after_turn(self, session: Session, turn: Turn | None) -> None:
        adapter, record = self.runs.agent_of(session).adapter, session.record
        if not (adapter.is_recorded and (conversation := record.conversation) and adapter.is_id(conversation)):
            return
        turns = [
            recorded.record_of(own, log.started, record.spec.cwd, msgspec.to_builtins(exchange_of(own, log).passages))
            for own, log in await self.recorder.newest(session, _CATCH_UP)
            if own.ended and log and log.conversation == conversation
        ]
        store = Path(adapter.store_folder)
        source = recorded.RECORDED.transcript(store, record.forked_from or "")
        path = store / recorded.RECORDED.transcript_files.format(id=conversation)
        await asyncio.to_thread(_append, path, turns, source)


def _append(path: Path, turns: list[Message], forked_from: Path | None) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        last = next((number(record, "ended") or 0.0 for _, record in JSON_LINES.records_backward(path)), 0.0)
        new = [turn for turn in turns if turn["ended"] > last]
        if not (size := file.seek(0, os.SEEK_END)) and forked_from:
            new[:0] = [record for _, record in JSON_LINES.records(forked_from)]
        is_cut_off = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" * bool(is_cut_off) + b"".join(msgspec.json.encode(turn) + b"\n" for turn in new))
