"""Files from the composer. Each gets a folder of its own, outside the user's, so that none can replace another."""

import re
import secrets
import unicodedata
from pathlib import Path

from byre.api.results import Upload
from byre.model.errors import ByreError
from byre.model.names import clean_name


def check_name(name: str) -> None:
    if name in ("", ".", "..") or "/" in name or "\\" in name or len(name.encode(errors="replace")) > 200:
        raise ByreError("invalid", "give ?name= a file's name of up to 200 bytes, with no folder in it")
    if clean_name(name) != unicodedata.normalize("NFC", name).strip(" ") or re.search("[\ud800-\udfff]", name):
        raise ByreError("invalid", "a file's name may hold no control characters")


def store(uploads: Path, name: str, content: bytes) -> Upload:
    check_name(name)
    path = uploads / secrets.token_hex(6) / name
    try:
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    except OSError as error:
        raise ByreError("failed", f"cannot store the upload in {uploads}: {error.strerror}") from None
    return Upload(str(path), len(content))
