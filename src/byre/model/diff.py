"""The change to one file in a diff."""

from typing import Literal

from msgspec import Struct

Status = Literal["added", "modified", "deleted", "renamed"]


class FileChange(Struct, frozen=True):
    path: str
    status: Status
    added: int = 0  # Lines.
    removed: int = 0
    # Why it has no lines to show: it is binary, too large to read, or a repository of its own.
    opaque: Literal["binary", "large", "repository"] | None = None
    old_path: str | None = None
