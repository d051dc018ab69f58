"""Most heavy output is text and styles. Once recognised, it needs no further search, and is cheap to draw."""

import re

_OTHER = re.compile(rb"\x1b(?!\[[0-9;:]{0,64}+m)")


class Text(bytes):
    """Holds no escape but whole style sequences. Slicing or joining it gives plain bytes, to be checked again."""


def leading_text(output: bytes, most: int) -> Text:
    other = _OTHER.search(output, 0, most)
    return Text(memoryview(output)[: other.start() if other else most])
