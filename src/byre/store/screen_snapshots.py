"""One file per session: its screen at some offset of its run's stream, and a copy of its record.

The copy lets sessions be rebuilt when the database is lost. The first line is JSON; the rest is compressed.
"""

import os
import zlib
from pathlib import Path

import msgspec
from msgspec import Struct

from byre.model.records import SessionRecord
from byre.system.paths import replace_file


class Heading(Struct):
    format: int
    offset: int
    record: SessionRecord


class ScreenSnapshots:
    FORMAT = 1

    def __init__(self, folder: str) -> None:
        self._folder = folder
        for name in os.listdir(folder):
            if name.endswith(".new"):  # A daemon was killed while it wrote this.
                self.remove(name)

    def encode_heading(self, record: SessionRecord, offset: int) -> bytes:
        return msgspec.json.encode(Heading(self.FORMAT, offset, record))

    def save(self, session_id: str, heading: bytes, screen: bytes) -> None:
        replace_file(f"{self._folder}/{session_id}", heading + b"\n" + zlib.compress(screen, 1))

    def heading(self, session_id: str) -> Heading | None:
        try:
            with open(f"{self._folder}/{session_id}", "rb") as file:
                heading = msgspec.json.decode(file.readline(), type=Heading)
        except (OSError, ValueError, msgspec.DecodeError):
            return None
        return heading if heading.format == self.FORMAT else None

    def screen(self, session_id: str) -> bytes | None:
        try:
            with open(f"{self._folder}/{session_id}", "rb") as file:
                file.readline()
                return zlib.decompress(file.read())
        except (OSError, zlib.error):
            return None

    def remove(self, session_id: str) -> None:
        Path(self._folder, session_id).unlink(missing_ok=True)

    def records(self) -> list[SessionRecord]:
        return [heading.record for name in os.listdir(self._folder) if (heading := self.heading(name))]
