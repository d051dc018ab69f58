"""The one file in which a session travels: a ZIP archive. All of this blocks.

It has `manifest`, git's `pack`, the conversation under `files/`, and versions of files for undo under `contents/`.
"""

import hashlib
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import msgspec
from msgspec import Struct

from byre.api.moves import LARGEST_PARCEL, PIECE, Commit, Outline
from byre.api.results import Passage
from byre.git.carrying import Work
from byre.model.errors import ByreError
from byre.model.usage import Usage
from byre.model.words import Colour
from byre.moves.transcripts import Opener
from byre.system.platform import PLATFORM
from byre.undo.records import PastTurn

_LARGEST_UNPACKED = 4 * LARGEST_PARCEL


class Message(Struct, frozen=True):
    id: str
    text: str
    deny_requests: bool


class Transcript(Struct, frozen=True):
    conversation: str
    is_own: bool  # Otherwise the session is a fork of it.
    folder: str  # From the store.
    names: list[str]  # From that folder.


class Manifest(Struct, kw_only=True):
    outline: Outline
    work: Work
    title: str
    first_prompt: str
    colour: Colour | None
    usage: Usage
    untold: list[str]
    queue: list[Message]
    transcript: Transcript | None = None  # None: the conversation is handed over.
    earlier: list[Passage] = []  # All that the transcript does not have.
    turns: list[PastTurn] = []
    blobs: list[Commit] = []  # The versions of files that git has.


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ByreError("failed", f"cannot use {error.filename or path}: {error.strerror or error}") from None
    except (BadZipFile, KeyError, EOFError, NotImplementedError, zlib.error, msgspec.DecodeError) as error:
        raise ByreError("failed", f"the session came damaged ({error})") from None


def write(
    path: str, manifest: Manifest, pack: bytes, files: Mapping[str, Opener], contents: Iterable[str | bytes]
) -> tuple[int, str]:
    """Its size and its digest."""
    with _explained(path):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with ZipFile(path, "w", ZIP_DEFLATED) as archive:
            archive.writestr("pack", pack, ZIP_STORED)
            for number, source in enumerate(files.values()):
                with source() as given, archive.open(f"files/{number}", "w", force_zip64=True) as member:
                    shutil.copyfileobj(given, member)
            for number, content in enumerate(contents):
                if isinstance(content, str):
                    manifest.blobs.append(content)
                else:
                    archive.writestr(f"contents/{number}", content)
            archive.writestr("manifest", msgspec.msgpack.encode(manifest))
        if (size := os.path.getsize(path)) >= LARGEST_PARCEL:
            raise ByreError("conflict", "a move carries at most 1 GiB; first get the large commits there with git")
        return size, seal(path)


def seal(path: str) -> str:
    """Its digest, once it is on the disk."""
    with _explained(path), open(path, "r+b") as file:
        PLATFORM.sync(file.fileno())
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_piece(path: str, offset: int) -> bytes:
    with _explained(path), open(path, "rb") as file:
        file.seek(offset)
        return file.read(PIECE)


def write_piece(path: str, offset: int, data: bytes) -> None:
    with _explained(path):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(offset)
            file.write(data)


class Opened(Struct):
    archive: ZipFile
    manifest: Manifest

    @property
    def pack(self) -> bytes:
        return self.archive.read("pack")

    @property
    def files(self) -> dict[str, Opener]:
        names = self.manifest.transcript.names if self.manifest.transcript else []
        return {name: partial(self.archive.open, f"files/{number}") for number, name in enumerate(names)}

    @property
    def contents(self) -> Iterator[bytes]:
        return (self.archive.read(name) for name in self.archive.namelist() if name.startswith("contents/"))


@contextmanager
def opened(path: str) -> Iterator[Opened]:
    if not os.path.exists(path):
        raise ByreError("not_found", "nothing of this move is here")
    with _explained(path), ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
            raise ByreError("conflict", "a session may have 4 GiB once it is unpacked")
        yield Opened(archive, msgspec.msgpack.decode(archive.read("manifest"), type=Manifest))
