"""Some agents leave an interrupted reply out of their transcript. It is read from their screen instead."""

import re

from msgspec import Struct

_COMPARED = 40


class CutReply(Struct, frozen=True):
    """Regular expressions for the start of a line. Whatever continues such a line is indented."""

    prompt: str  # A message of the user's, or the input.
    reply: str
    interruption: str

    def read(self, screen: str) -> str | None:
        """The reply that the newest turn was cut off in. None until the screen shows that turn as interrupted."""
        lines = screen.splitlines()
        marks = [number for number, line in enumerate(lines) if re.match(self.interruption, line)]
        after = lines[marks[-1] + 1 :] if marks else []
        if not marks or sum(bool(re.match(self.prompt, line) or re.match(self.reply, line)) for line in after) > 1:
            return None
        above, rest = lines[: marks[-1]], list[str]()
        while above and not above[-1][:2].strip():
            rest.insert(0, above.pop()[2:])
        if not above:  # Its start has left the screen.
            return f"…{words}" if (words := "\n".join(rest).strip()) else ""
        start = re.match(self.reply, above[-1])
        return "\n".join([above[-1][start.end() :], *rest]).strip() if start else ""


def is_recorded(shown: str, said: str) -> bool:
    """Whether the screen shows a message that the transcript has too. Only letters survive its rendering."""
    on_screen, recorded = ("".join(filter(str.isalnum, text)) for text in (shown, said))
    is_tail = shown.startswith("…") and on_screen[:_COMPARED] in recorded
    return bool(recorded) and (is_tail or on_screen.startswith(recorded[:_COMPARED]))
