"""What is left of each account, and where a session could go. No I/O."""

from dataclasses import dataclass
from typing import Any

from rich.text import Text

from byre.dashboard.board import Board, Session
from byre.dashboard.facts import age
from byre.dashboard.lines import dotted, label, wrapped
from byre.dashboard.palette import Palette
from byre.local import wording

Account = dict[str, Any]


@dataclass(frozen=True)
class Destination:
    kind: str  # The parameter of `sessions.switch` that takes it.
    value: str
    name: str
    remark: Text


def allowance(account: Account, palette: Palette) -> Text:
    if account["limited"]:
        until = f" until {wording.clock(account['resets_at'])}" if account["resets_at"] else ""
        return Text(f"at its limit{until}", palette.amber)
    return label(wording.usage_fields({"quotas": account["quotas"]})["QUOTA"])


def table(accounts: list[Account], palette: Palette, width: int) -> list[Text]:
    names = [label(f"{each['host']}/" * bool(each["host"]) + each["agent"], "bold") for each in accounts]
    column = max((name.cell_len for name in names), default=0) + 2
    rows = [
        Text.assemble(
            name,
            " " * (column - name.cell_len),
            dotted([allowance(account, palette), Text(f"told {age(account['seen'])} ago", "dim")]),
        )
        for name, account in zip(names, accounts, strict=True)
    ]
    return wrapped(rows or [Text("No account has told its quota yet.", "dim")], width)


def destinations(board: Board, session: Session, accounts: list[Account], palette: Palette) -> list[Destination]:
    """Agents that are known to be in use come first, and those that the user has configured before byre's own."""
    host = session["host"]
    told = {account["agent"]: allowance(account, palette) for account in accounts if account["host"] == host}
    offered = [
        option
        for each in board.requests_of(session)
        if each["about"] == "limit"
        for option in each["questions"][0]["options"]
    ]
    used = {*told, *(other["agent"] for other in board.sessions.values() if other["host"] == host)}
    known = [agent["name"] for agent in board.agents]
    # The daemon lists byre's own agents, which end with the shell, and then the user's.
    configured = known[known.index("shell") + 1 :] if "shell" in known else []
    left_out = {session["agent"], *(agent["name"] for agent in board.agents if agent["plain"])}
    names = [name for name in dict.fromkeys([*known, *told]) if name not in left_out]
    names.sort(key=lambda name: (name not in offered, name not in configured, name not in used))
    machines = [Destination("host", "local", "this machine", Text())] * bool(host) + [
        Destination("host", name, name, Text("away" * board.host_is_away(name), "red"))
        for name in board.hosts
        if name != host
    ]
    return [*(Destination("agent", name, name, told.get(name, Text())) for name in names), *machines]
