"""Names for sessions, and other text that is shown on one line."""

import re
import unicodedata

from byre.model.errors import ByreError

LONGEST_NAME = 200
SHORTEST_ID = 4

# Controls, line and paragraph separators, and the marks that reorder text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def clean_name(text: str) -> str:
    name = unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text)).strip()
    if len(name) > LONGEST_NAME:
        raise ByreError("invalid", f"a name may have {LONGEST_NAME} characters, and this one has {len(name)}")
    return name


def abbreviates(reference: str, identity: str) -> bool:
    """Whether `reference` is a prefix of the id, and too long to match by chance."""
    return len(reference) >= SHORTEST_ID and identity.startswith(reference)


def one_line(text: str, limit: int = 200) -> str:
    line = _UNPRINTABLE.sub("", " ".join(text[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"
