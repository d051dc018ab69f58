"""The hosts that the user has allowed from the inbox: a line for each, with the repository if it is only for one."""

import os
from contextlib import suppress
from pathlib import Path

from byre.config.addresses import parse_address
from byre.model.errors import ByreError
from byre.sandbox.warden.policy import Address
from byre.system.paths import Home, replace_file
from byre.system.text_files import decode_text


def _lines(home: Home) -> list[str]:
    with suppress(FileNotFoundError):
        return decode_text(Path(home.allowed_hosts).read_bytes(), "replace").splitlines()
    return []


def granted(home: Home, root: str) -> list[Address]:
    entries = (line.strip().partition(" ") for line in _lines(home))
    return [found for name, _, only in entries if only.strip() in ("", root) and (found := parse_address(name))]


def grant(home: Home, address: str, root: str | None) -> None:
    if root and not root.isprintable():
        raise ByreError("invalid", "the repository's name cannot be stored; allow the host once, or always")
    try:
        os.makedirs(home.config, mode=0o700, exist_ok=True)
        lines = dict.fromkeys([*_lines(home), f"{address} {root or ''}".strip()])
        replace_file(os.path.realpath(home.allowed_hosts), "".join(f"{line}\n" for line in lines).encode())
    except OSError as error:
        raise ByreError("failed", f"cannot write {home.allowed_hosts}: {error.strerror}") from None
