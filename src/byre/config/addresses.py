"""A host as the user names it: `example.org`, `*.example.org` or `localhost:5432`."""

import re

_ADDRESS = re.compile(r"(?:((?:\*\.)?[a-z0-9_][a-z0-9_.-]*)|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?")


def parse_address(text: str) -> tuple[str, int] | None:
    """The port is 0 if none is given."""
    found = _ADDRESS.fullmatch(text.lower())
    return ((found[1] or found[2]).rstrip("."), int(found[3] or 0)) if found and int(found[3] or 0) < 65536 else None
