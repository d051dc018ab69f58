"""Reads TOML files, with errors that say what to correct."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from byre.model.errors import ByreError
from byre.system.text_files import decode_text


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes())
    except OSError as error:
        raise ByreError("invalid", f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ByreError("invalid", f"{path}, line {line}: this is not UTF-8; save the file as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except ValueError as error:  # Also for a number of thousands of digits.
        raise ByreError("invalid", f"{path}: {error}{_explain_character(text, str(error))}") from None
    except RecursionError:
        raise ByreError("invalid", f"{path}: its lists or tables are nested too deeply") from None


def _explain_character(text: str, error: str) -> str:
    """Names the character at fault if it is not ASCII, such as a pasted curly quote or no-break space."""
    if not (place := re.search(r"line (\d+), column (\d+)", error)):
        return ""
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    if character.isascii():
        return ""
    name = unicodedata.name(character, f"U+{ord(character):04X}").lower()
    return f"; that is a {name}, so type it again in plain ASCII or put it inside quotes"
