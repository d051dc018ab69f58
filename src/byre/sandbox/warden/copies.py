"""The sandbox's copies of its agent's settings and log-in.

A copy follows the user's file. Only renewed tokens go the other way, since a provider may void the old ones.
"""

import json
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress

from byre.sandbox.warden import beneath
from byre.system.paths import replace_file

_RENEWED = re.compile(r"(?i)(access|refresh|id)_?(token)?|last_refresh|expir\w*")
_TOKEN = re.compile(r"\w[\w.~+/=:;%|@-]*")  # Some agents run a value that begins with "!", or expand one with "$".


def follow(original: str, place: str, copy: str, adapt: Callable[[bytes, bytes], bytes] | None = None) -> bytes | None:
    """Renew the copy if the original has changed, and return the original. `adapt` gets it and the last copy."""
    content = None
    with suppress(OSError), open(original, "rb") as file:
        content = file.read()
    note = f"copied/{copy}"
    seen, now = beneath.read(place, note), _digest(content)
    if content is None and seen not in (None, now):
        beneath.remove(place, copy)
    elif content is not None and (seen != now or not beneath.mode_of(place, copy)):
        beneath.write(place, copy, adapt(content, beneath.read(place, copy) or b"") if adapt else content)
    if seen != now:
        beneath.write(place, note, now)
    return content


def _digest(content: bytes | None) -> bytes:
    return b"none" if content is None else b"%d %d" % (len(content), zlib.crc32(content))


def exchange(original: str, place: str, copy: str) -> None:
    with suppress(OSError, ValueError, RecursionError):
        ours, theirs = follow(original, place, copy), beneath.read(place, copy)
        if ours and theirs and ours != theirs:
            before = json.loads(ours)
            if (after := _renewed(before, json.loads(theirs))) != before:
                replace_file(os.path.realpath(original), content := json.dumps(after, indent=2).encode())
                beneath.write(place, f"copied/{copy}", _digest(content))


def _renewed(old: object, new: object, key: str = "") -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        names = {"key": "access_token"} if "refresh_token" in old else {}  # As Grok Build calls it.
        return {name: _renewed(value, new.get(name), names.get(name) or name) for name, value in old.items()}
    if not _RENEWED.fullmatch(key):
        return old
    is_token = isinstance(old, str) and isinstance(new, str) and _TOKEN.fullmatch(new)
    return new if is_token or (isinstance(old, int | float) and isinstance(new, int | float)) else old
