"""Whether a session has finished something that nobody has seen."""

from msgspec import Struct

from byre.model.verdict import Verdict
from byre.model.words import Activity


class Attention(Struct, omit_defaults=True):
    unread: bool = False
    owed: bool = False  # It has worked, and the end of that work has not yet marked it as unread.
    told: str = ""  # Identifies the last ending for which a notice was considered.

    def follow(self, before: Activity, verdict: Verdict) -> None:
        """An attached viewer does not mark it as read, since it may be a tab that nobody looks at."""
        if verdict.activity == "working":
            self.unread, self.owed = False, self.owed or before != "working"
        elif verdict.activity in ("blocked", "error"):
            if verdict.activity != before:
                self.unread = True
                self.owed = self.owed and verdict.activity == "blocked"
        elif self.owed and verdict.settled:
            self.unread, self.owed = True, False

    def seen(self, *, over: bool) -> None:
        """If the work is `over`, its end will not mark the session as unread again."""
        self.unread, self.owed = False, self.owed and not over
