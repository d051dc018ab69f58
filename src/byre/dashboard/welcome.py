"""What is shown while there is no session: what byre found on this machine, and what to press."""

import shutil

from rich.text import Text

from byre.client import channel
from byre.client.async_channel import ask
from byre.dashboard.background import background
from byre.dashboard.board import Board
from byre.dashboard.lines import Lines, clickable, label, wrapped
from byre.local import wording
from byre.model.errors import ByreError, cause_of

_MOST_COUNTED = 100


def installed(board: Board) -> list[str]:
    return [agent["name"] for agent in board.agents if shutil.which(agent["name"])]


class Welcome(Lines):
    def __init__(self, board: Board) -> None:
        super().__init__(id="welcome")
        self._board = board
        self._agents: list[str] | None = None
        self._past = "looking…"

    def update(self) -> None:
        board = self._board
        if not board.loaded:
            self.say()
        elif board.present:
            self.say(Text("No session matches." if board.words else "Nothing needs you.", "dim"))
        else:
            if self._agents is None:
                self._agents = installed(board)
                background(self, self._count_conversations)
            self.show(self._greeting)

    async def _count_conversations(self) -> None:
        try:
            count = len(await ask("history.search", limit=_MOST_COUNTED + 1, origin=channel.origin()))
            self._past = f"over {_MOST_COUNTED}" if count > _MOST_COUNTED else str(count or "none")
        except (ByreError, OSError) as error:
            self._past = cause_of(error)
        self.update()

    def _greeting(self, width: int) -> list[Text]:
        def found(what: str, value: str) -> Text:
            return Text.assemble((f"{what:20}", "dim"), label(value))

        def press(key: str, shown: str, does: str) -> Text:
            return clickable(Text.assemble((f" {shown} ", "bold reverse"), f"  {does}"), press=key)

        hosts = self._board.hosts
        lines = [
            Text("No sessions yet", "bold"),
            Text("byre keeps your agents running, and tells which one needs you.", "dim"),
            Text(),
            found("Agents", ", ".join(self._agents or ()) or "none on PATH, but a shell will do"),
            found("Past conversations", self._past),
            found("In other terminals", "no agent is running"),
            found(
                "Other machines",
                wording.counted(len(hosts), "host") if hosts else "none; `byre host add NAME` adds one",
            ),
            *(label(f"{name}: {hosts[name]['reason']}", "red") for name in hosts if self._board.host_is_away(name)),
            Text(),
            press("c", "c", "Start an agent"),
            Text(),
            press("w", "w", "Queue tasks, to be done while you are away"),
            Text(),
            press("h", "h", "Search past conversations, and resume one"),
            Text(),
            press("question_mark", "?", "See every key"),
        ]
        return wrapped(lines, width)
