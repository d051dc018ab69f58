"""Sessions in the order of a list that shows children under their parent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

Shown = dict[str, Any]


def families(sessions: Sequence[Shown]) -> list[tuple[Shown, int]]:
    """Each with its depth. A family takes the place of its first member, so an urgent child lifts its parents."""
    by_id = {session["id"]: session for session in sessions}
    children: defaultdict[str | None, dict[str, None]] = defaultdict(dict)
    for session in sessions:
        line = [session["id"]]
        while (parent := by_id[line[-1]]["parent"]) in by_id and parent not in line:
            line.append(parent)
        if parent in line:  # A host could report a cycle.
            del line[1:]
        for child, above in zip(line, [*line[1:], None], strict=True):
            children[above][child] = None

    def under(parent: str | None, depth: int) -> Iterator[tuple[Shown, int]]:
        for child in children[parent]:
            yield by_id[child], depth
            yield from under(child, depth + 1)

    return list(under(None, 0))
