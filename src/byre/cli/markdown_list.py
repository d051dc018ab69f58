"""The items of a Markdown list, as people write one.

Indentation alone says what belongs to an item. CommonMark is stricter: it would make an item of its own of a line
that is indented by two spaces under "1.", and code of a list that is indented by four.
"""

import re
import textwrap

_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.DOTALL)
_ITEM = re.compile(r"(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)(?:\[(?P<box>[ xX]?)\](?:\s+|$))?")
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_BREAK = re.compile(r"#{1,6}(?:\s|$)|([-*_])(?:\s*\1){2,}$")  # A heading or a rule.


def open_items(text: str) -> list[str]:
    """Each outermost item with all that is under it. Ticked items, and whatever is outside the list, are left out."""
    items: list[list[str]] = []
    item: list[str] = []  # The lines of the one being read. Empty between lists.
    depth, fence, in_comment = 0, "", False
    for line in re.split(r"\r\n?|\n", _FRONT_MATTER.sub("", text)):
        words, expanded = line.strip(), line.expandtabs(4)
        indent = len(expanded) - len(expanded.lstrip())
        if fence:
            fence = "" if words.startswith(fence) and not words.strip(fence[0]) else fence
        elif in_comment or words.startswith("<!--"):
            in_comment = "-->" not in words
            continue
        elif opened := _FENCE.match(words):
            fence = opened[0]
        elif not words or (item and indent > depth + 1):
            pass
        elif _BREAK.match(words):
            item = []
        elif marker := _ITEM.match(words):
            item, depth = [words[marker.end() :]], indent
            items += [item] * (marker["box"] not in ("x", "X"))
            continue
        elif item and not item[-1].strip() and indent <= depth:  # A paragraph after the list.
            item = []
        if item:
            item.append(line)
    joined = (f"{first}\n" + textwrap.dedent("\n".join(rest)) for first, *rest in items)
    return [prompt.strip() for prompt in joined if prompt.strip()]
