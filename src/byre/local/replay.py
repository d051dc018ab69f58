"""The states that byre would have shown for a recording, by the same rules as for a live terminal."""

import gzip
import json
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from byre.agents.catalog import Agent
from byre.agents.screen_classifier import LOOK_EVERY, ScreenClassifier
from byre.model.errors import ByreError
from byre.model.evidence import Evidence
from byre.model.rhythm import SETTLED, Rhythm
from byre.model.verdict import background
from byre.system.text_files import decode_text
from byre.terminal.emulator import Emulator
from byre.terminal.sequences import SequenceFilter

_EPOCH = 1000.0  # In evidence, a time of 0 means never.


class _Replay:
    def __init__(self, agent: Agent, cols: int, rows: int) -> None:
        self._emulator, self._filter = Emulator(cols, rows, 0), SequenceFilter()
        self._evidence = Evidence(Rhythm(_EPOCH))
        self._classifier = ScreenClassifier(self._evidence, agent)
        self._look_at = self._due = math.inf
        self.changes: list[dict[str, Any]] = []
        self._judge(_EPOCH)

    def play(self, at: float, kind: str, data: str) -> None:
        self.wait_until(at)
        if kind == "o":
            filtered = self._filter.feed(data.encode(errors="replace"))
            self._emulator.feed(filtered.parsed)
            if filtered.shown:
                self._evidence.rhythm.output(at)
            for mark in filtered.marks:
                self._classifier.mark(mark, at)
                self._judge(at)
        # Input that starts like this is the terminal's reply to a query, not typing.
        elif kind == "i" and not data.startswith(("\x1b]", "\x1bP", "\x1b[?")):
            self._evidence.note_typing(at)
        elif kind == "r":
            self._emulator.resize(*map(int, data.split("x")))
            self._evidence.rhythm.prodded = at
        else:
            return
        self._look_at = min(self._look_at, at + LOOK_EVERY)

    def wait_until(self, end: float) -> None:
        while (now := min(self._look_at, self._due)) <= end:
            if now == self._look_at:
                self._look_at = math.inf if self._classifier.look(self._emulator, now) else now + LOOK_EVERY
            self._judge(now)

    def _judge(self, now: float) -> None:
        verdict = self._classifier.verdict(now)
        self._due = verdict.due or math.inf
        state = "background" if verdict.activity == "idle" and background(self._evidence) else verdict.activity
        if not self.changes or self.changes[-1]["state"] != state:
            self.changes.append(
                {"t": round(now - _EPOCH, 3), "state": state, "reason": verdict.reason, "source": verdict.source}
            )


def replay(path: Path, agent: Agent) -> list[dict[str, Any]]:
    """Each change of state in an asciicast of version 2 or 3, gzipped or not."""
    number, at, player, relative = 0, 0.0, None, False
    try:
        for number, line in _lines(path):  # noqa: B007
            value = json.loads(line)
            if player is None:
                relative = value["version"] == 3
                size = (value["term"]["cols"], value["term"]["rows"]) if relative else (value["width"], value["height"])
                player = _Replay(agent, *map(int, size))
            else:
                time, kind, data = value
                at = at + float(time) if relative else max(at, float(time))
                if not math.isfinite(at):
                    raise ValueError
                player.play(_EPOCH + at, kind, data)
    except OSError as error:
        raise ByreError("missing", f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, TypeError, KeyError, AttributeError, EOFError, OverflowError, RecursionError, zlib.error):
        what = "an asciicast event: [time, kind, data]" if player else "the header of an asciicast, version 2 or 3"
        raise ByreError("invalid", f"{path}, line {max(number, 1)}: this is not {what}") from None
    if player is None:
        raise ByreError("invalid", f"{path} is empty; record one with `asciinema rec --stdin`")
    player.wait_until(_EPOCH + at + SETTLED)
    return player.changes


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open("rb") as raw:
        lines = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
        for number, line in enumerate(map(decode_text, lines), 1):
            if line.strip() and not line.startswith("#"):
                yield number, line
