"""Gzipped asciicast v2 files whose markers hold the true state: `idle draft="text"`, `blocked block="question"`."""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from byre.terminal.emulator import Emulator
from byre.terminal.sequences import SequenceFilter
from byre.terminal.view import View

FOLDER = Path(__file__).parent


class Event(NamedTuple):
    time: float
    kind: str  # "o" for output, "i" for input, "m" for a marker.
    data: str


@dataclass(frozen=True)
class Truth:
    activity: str
    draft: str | None = None  # None where the script does not know it.
    block: str | None = None

    @property
    def label(self) -> str:
        known = {"draft": self.draft, "block": self.block}
        details = [
            f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in known.items() if value is not None
        ]
        return " ".join([self.activity, *details])

    @classmethod
    def parse(cls, label: str) -> "Truth":
        """A label has one detail at most: a dialog hides the draft."""
        activity, _, detail = label.partition(" ")
        key, _, value = detail.partition("=")
        return cls(activity, **({key: json.loads(value)} if key else {}))


def recordings() -> list[Path]:
    return sorted(FOLDER.glob("*.cast.gz"))


def agent_of(path: Path) -> str:
    return path.name.partition("-")[0]


def write(path: Path, cols: int, rows: int, events: list[Event]) -> None:
    header = {"version": 2, "width": cols, "height": rows}
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in [header, *events])
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def replay(path: Path) -> Iterator[tuple[Event, View]]:
    """Each event with the screen after it. Output that stops inside a synchronised frame is shown with the next."""
    header, *events = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    sequences, emulator = SequenceFilter(), Emulator(header["width"], header["height"], 0)
    try:
        for event in map(Event._make, events):
            if event.kind == "o":
                emulator.feed(sequences.feed(event.data.encode()).parsed)
                if emulator.in_frame:
                    continue
            yield event, emulator.view()
    finally:
        emulator.close()
