"""Copying a conversation into another store. All of this blocks.

Only a transcript and the folder of its name are touched. No link is followed, since a sandbox could have made one.
"""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

from byre.agents.adapter import Adapter
from byre.model.errors import ByreError
from byre.model.records import SessionRecord
from byre.system.platform import PLATFORM

Opener = Callable[[], IO[bytes]]
_BLOCK = 1 << 20


def find(adapter: Adapter, record: SessionRecord) -> tuple[str, Path] | None:
    """The conversation to copy. A fork has no transcript of its own until its first message."""
    if not (adapter.portable and record.spec.store):
        return None
    for conversation, known in ((record.conversation, record.transcript), (record.forked_from, None)):
        path = Path(known) if known and adapter.has(Path(known)) else None
        path = path or (adapter.transcript(Path(record.spec.store), conversation) if conversation else None)
        if conversation and path and path.is_relative_to(record.spec.store):
            return conversation, path
    return None


def files_of(transcript: Path) -> dict[str, Opener]:
    """By their paths from the transcript's folder. The transcript comes first."""

    def beside() -> Iterator[Path]:
        for folder, _, names in () if (top := transcript.with_suffix("")).is_symlink() else os.walk(top):
            yield from (path for name in names if stat.S_ISREG((path := Path(folder, name)).lstat().st_mode))

    return {str(path.relative_to(transcript.parent)): partial(_open, path) for path in (transcript, *beside())}


def _open(path: Path) -> IO[bytes]:
    return open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def require_plain(adapter: Adapter, conversation: str, folder: str, names: list[str]) -> None:
    """For names that another machine has given: they lead nowhere but to this conversation."""
    paths = [PurePosixPath(name) for name in (folder, *names)]
    if not (
        names
        and adapter.is_id(conversation)
        and all(not path.is_absolute() and ".." not in path.parts and "\0" not in str(path) for path in paths)
        and paths[0].parts[:1] == (adapter.transcript_dir,)
        and (paths[1].name, paths[1].suffix) == (names[0], ".jsonl")
        and conversation in names[0]
        and all(path.parts[:1] == (paths[1].stem,) for path in paths[2:])
    ):
        raise ByreError("invalid", "its transcript has a name that this agent does not use")


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ByreError("failed", f"cannot write in {folder}: {error.strerror}") from None


def copy(
    adapter: Adapter, conversation: str, files: Mapping[str, Opener], store: Path, folder: Path
) -> tuple[Path, list[str]]:
    """The new transcript, and notes for the user. An earlier copy gives way only if the new one has all of it."""
    target, notes = folder / next(iter(files)), []
    try:
        known = adapter.transcript(store, conversation)
        for name, source in reversed(list(files.items())):
            draft = _draft(source, folder, path := folder / name)
            for earlier in {path, known} if path == target else ():
                if earlier and os.path.lexists(earlier) and not _begins_with(draft, earlier):
                    aside = earlier.rename(f"{earlier}.{time.strftime('%Y%m%d-%H%M%S')}.kept")
                    notes.append(f"an earlier copy of the conversation had gone on by itself, and is kept as {aside}")
            draft.replace(path)
        if known and known != target:
            known.unlink(missing_ok=True)
    except OSError as error:
        raise ByreError("failed", f"cannot copy the conversation to {folder}: {error.strerror or error}") from None
    return target, notes


def _draft(source: Opener, folder: Path, path: Path) -> Path:
    """Beside `path`, on the disk, and read back."""
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        raise ByreError("forbidden", f"{path.parent} is a link that leads out of {folder}; remove it")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    (draft := path.with_name(f".{path.name}.new")).unlink(missing_ok=True)
    digest = hashlib.sha256()
    try:
        with source() as given, open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "w+b") as file:
            while block := given.read(_BLOCK):
                digest.update(block)
                file.write(block)
            file.flush()
            PLATFORM.sync(file.fileno())
            file.seek(0)
            if hashlib.file_digest(file, "sha256").digest() != digest.digest():
                raise OSError("the copy differs from the original")
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    return draft


def _begins_with(path: Path, start: Path) -> bool:
    if start.is_symlink():
        return False
    with _open(path) as whole, _open(start) as part:
        return all(whole.read(len(block)) == block for block in iter(partial(part.read, _BLOCK), b""))
