"""The installed package, which may be replaced or removed while the daemon runs."""

import os

import byre
from byre.model.errors import ByreError


def _stamp() -> tuple[int, int] | None:
    try:
        status = os.stat(byre.__file__)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


_LOADED = _stamp()


def is_replaced() -> bool:
    """Compares the file, since an install from a git URL keeps the version number. False while it is missing."""
    return _stamp() not in (_LOADED, None)


def missing(error: ImportError) -> ByreError:
    """For a module that is imported on first use."""
    return ByreError(
        "unavailable", f"a part of byre is missing ({error}); if it was just upgraded, run `byre daemon restart`"
    )
