"""The sessions, by host and workspace."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

from rich.text import Text
from textual import events

from byre.dashboard.board import Board, Session, root_of
from byre.dashboard.facts import age
from byre.dashboard.lines import Line, Lines, clickable, dotted, label, spread, wrapped
from byre.dashboard.palette import Palette
from byre.local import wording

_TABLE_FROM = 60  # Columns, for all of a session on one line.
_LONGEST_NAME = 28
_STATE = 14
_DEEPEST = 4
_COLOURS = {"purple": "magenta"}


class SessionList(Lines):
    def __init__(self, board: Board, palette: Palette, select: Callable[[str | None], None]) -> None:
        super().__init__(id="list")
        self._board = board
        self._palette = palette
        self._select = select
        self._selected_rows = (0, 0)
        self._revealed: object = None

    def update(self) -> None:
        self.show(self._rows)
        if self._revealed != (self._board.chosen, self._selected_rows):
            self._reveal_selected()

    def _reveal_selected(self) -> None:
        if self.size.height:
            self._revealed = self._board.chosen, self._selected_rows
            first, last = self._selected_rows
            self.reveal(first - 2, last + 1)

    def on_resize(self) -> None:
        self.show(self._rows)
        self._reveal_selected()

    def on_click(self, event: events.Click) -> None:
        if session := event.style.meta.get("session"):
            again = event.chain == 2 and session == self._board.chosen
            top = self.top
            self._select(session)
            self.slide(top - self.top)  # The row stays under the pointer.
            if again:
                self.app.post_message(events.Key("enter", None))

    def _rows(self, width: int) -> list[Line]:
        board = self._board
        groups = [list(group) for _, group in groupby(board.listed, lambda s: (s["host"], root_of(s)))]
        table = width >= _TABLE_FROM
        two_lines = not table and 2 * (len(board.listed) + len(groups) + 2 * len(board.hosts)) <= self.size.height
        lengths = (Text(self._indent(session) + session["name"]).cell_len for session in board.listed)
        names = min(max(lengths, default=0), _LONGEST_NAME)
        rows: list[Line] = []
        for host in [None, *sorted(board.hosts.keys() | {group[0]["host"] for group in groups} - {None})]:
            own = [group for group in groups if group[0]["host"] == host]
            if host or (board.hosts and own):
                rows += [Text()] * bool(rows and not table) + self._host(host, width)
            for group in own:
                branches = {session["branch"] for session in group if not session["base"]}  # Worktrees have their own.
                shared = branches.pop() if len(branches) == 1 else None
                rows += [Text()] * (not table and group is not own[0])
                rows.append(partial(self._workspace, group[0], shared, width))
                for session in group:
                    if session["id"] == board.chosen:
                        self._selected_rows = len(rows), len(rows) + two_lines
                    if table:
                        rows.append(partial(self._table_row, session, shared, names, width))
                    else:
                        rows.append(partial(self._first_line, session, two_lines, width))
                        rows += [partial(self._second_line, session, shared, width)] * two_lines
        return rows

    def _host(self, name: str | None, width: int) -> list[Text]:
        host = self._board.hosts.get(name or "")
        away = host if host and self._board.host_is_away(name) else None
        title = Text.assemble(" ", label(name or "this machine", "bold"), " ")
        sign, style = ("✗", "red") if away and away["state"] == "down" else ("…", "cyan")
        state = Text.assemble(" ", label(f"{sign} {away['state']}", style)) if away else Text()
        rule = Text("─" * max(0, width - title.cell_len - state.cell_len), "dim")
        why = wrapped([label(away["reason"], "dim")], width - 1)[:3] if away and away["reason"] else []
        return [Text.assemble(title, rule, state), *(Text.assemble(" ", line) for line in why)]

    def _workspace(self, session: Session, branch: str | None, width: int) -> Text:
        name = label(self._board.workspace_name(session), "bold dim")
        folder = label(wording.place(root_of(session), 40), "dim") if width >= _TABLE_FROM else Text()
        on = label(branch, "dim")
        on.truncate(width // 2, overflow="ellipsis")
        return spread(Text.assemble(" ", name, "  " * bool(folder), folder), on, width - 1)

    def _state(self, session: Session) -> Text:
        return self._palette.state(session, stale=self._board.is_stale(session), brief=True)

    def _indent(self, session: Session) -> str:
        depth = min(self._board.depths.get(session["id"], 0), _DEEPEST)
        return "  " * (depth - 1) + "└ " * bool(depth)

    def _named(self, session: Session) -> Text:
        style = "bold" if session["unread"] or session["id"] == self._board.chosen else ""
        marks = ("≠ " * bool(session["conflicts"]), "bold red"), ("✎ " * (session["id"] in self._board.drafts), "cyan")
        return Text.assemble((self._indent(session), "dim"), *marks, label(session["name"], style))

    def _about(self, session: Session, branch: str | None) -> Text:
        own_branch = label(session["branch"] if session["branch"] != branch else "", "dim")
        conflicts = Text("conflicts" if session["conflicts"] else "", "red")
        if requests := self._board.requests_of(session):
            summary = label(requests[0]["summary"])
        elif session["state"] in ("blocked", "error", "background") and session["reason"]:
            summary = label(session["reason"])
        else:
            summary = label(session["title"], "dim")
        agent, reach = label(session["agent"], "dim"), self._palette.adapted(wording.reach(session))
        # A child in another workspace is listed there.
        parent = None if self._indent(session) else self._board.sessions.get(session["parent"] or "")
        origin = label(f"from {parent['name']}" if parent else "", "dim")
        return dotted([agent, origin, conflicts, *wording.standing(session), reach, own_branch, summary])

    def _first_line(self, session: Session, has_second: bool, width: int) -> Text:
        state = Text.assemble(self._state(session), (f" {age(session['since']):>3}", "dim"))
        if not has_second and (sign := wording.reach(session, "sign")):
            state = Text.assemble(self._palette.adapted(sign), " ", state)
        return self._framed(session, spread(self._named(session), state, width - 4))

    def _second_line(self, session: Session, branch: str | None, width: int) -> Text:
        about = Text.assemble(" " * len(self._indent(session)), self._about(session, branch))
        return self._framed(session, spread(about, wording.changes(session["changes"]), width - 4), pointer=False)

    def _table_row(self, session: Session, branch: str | None, names: int, width: int) -> Text:
        state = self._state(session)
        state.pad_right(_STATE - state.cell_len)
        name, since = spread(self._named(session), Text(), names + 2), Text(f"{age(session['since']):>3}  ", "dim")
        line = Text.assemble(name, " ", state, since, self._about(session, branch))
        return self._framed(session, spread(line, wording.changes(session["changes"]), width - 4))

    def _framed(self, session: Session, content: Text, *, pointer: bool = True) -> Text:
        palette, selected = self._palette, session["id"] == self._board.chosen
        blocked = wording.needs_you(session) and not self._board.is_stale(session)
        tints = (palette.blocked, palette.selected_and_blocked) if blocked else ("", palette.selected)
        colour = _COLOURS.get(session["colour"], session["colour"])
        stripe = Text("▎", colour) if colour else Text(" ")
        line = Text.assemble(stripe, ("❯ " if selected and pointer else "  ", "bold"), content, " ")
        line.style = tints[selected]
        return clickable(line, session=session["id"])
