"""All about the selected session: what it is, what to do about it, its preview, and its request."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from byre.dashboard.board import Board, Session, is_outside, is_running
from byre.dashboard.facts import age, sentence
from byre.dashboard.lines import Lines, dotted, hint, hints, label, prose, spread
from byre.dashboard.outbox import Outbox
from byre.dashboard.palette import Palette
from byre.dashboard.preview import Preview
from byre.dashboard.request_card import RequestCard
from byre.local import wording
from byre.model.names import one_line

_BESIDE_CARD = 3  # Rows for the heading, and for a remark or two.


class Pane(Widget):
    def __init__(self, board: Board, palette: Palette, outbox: Outbox) -> None:
        super().__init__()
        self._board = board
        self._palette = palette
        self._outbox = outbox
        self._heading = Lines(id="heading")
        self._remarks = Lines(id="remarks")
        self._usage = Lines(id="usage")
        self.preview = Preview()
        self.card = RequestCard(palette)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._remarks, self.preview, self.card, self._usage)

    def on_resize(self) -> None:
        self.card.fit_into(min(self.size.height - _BESIDE_CARD, self.app.size.height * 3 // 5))

    def update(self) -> None:
        session = self._board.selected
        stale = session is not None and self._board.is_stale(session)
        self.preview.set_session(session, stale=stale)
        self.card.present([] if stale else self._board.requests_of(session))
        if session:
            self._heading.show(lambda width: [self._title(session, stale, width)])
            self._remarks.say(*self._remarks_on(session, stale))
            usage = _usage(session)
            self._usage.show(lambda width: [spread(Text(), usage, width)] * bool(usage))

    def _title(self, session: Session, stale: bool, width: int) -> Text:
        state = Text.assemble(self._palette.state(session, stale=stale), (f" {age(session['since'])}", "dim"))
        name = label(session["name"], "bold")
        name.truncate(max(width // 2, 8), overflow="ellipsis")
        folder = f"{session['host']}:" * bool(session["host"]) + wording.place(session["cwd"], 28)
        origin = wording.origin(session, {key: other["name"] for key, other in self._board.sessions.items()})
        facts = (wording.agent(session), origin, folder, session["branch"])
        return spread(
            hints(name, state, dotted(label(fact, "dim") for fact in facts)), wording.changes(session["changes"]), width
        )

    def _remarks_on(self, session: Session, stale: bool) -> Iterator[Text]:
        state, amber = session["state"], self._palette.amber
        if stale:
            yield label(f"{session['host'] or 'The daemon'} is away, so this is the last that is known.", amber)
            return
        reason = label(sentence(session["reason"]), "red" if state == "error" else "")
        if moving := self._board.moves.get(session["id"]):
            yield hints(label(f"Moving to {moving.to}: {moving.progress}…", "cyan"), hint("M", "call it off"))
        elif session["reason"].startswith("moving to "):
            yield label(f"{sentence(session['reason'])}…", "cyan")
        elif is_outside(session) and session["pid"] is None:
            yield prose(f"Being adopted: {session['reason']}…", "cyan")
        elif state == "asleep":
            yield hints(Text("Asleep to free memory."), hint("enter", "wake"))
        elif not is_running(session):
            reason += ", in mid-turn" * session["mid_turn"]
            yield hints(reason, hint("enter", "resume"), hint("R", "restore all") if state == "lost" else Text())
        elif state in ("error", "background") or (state == "idle" and reason):
            yield reason
        is_there = is_outside(session) and session["pid"] is not None
        if is_there and session["id"] in self._board.adoptions:
            waits = "It is stopped and adopted once it is idle, with no background work."
            yield hints(Text(waits, "cyan"), hint("A", "call it off"))
        elif is_there:
            yield hints(Text("It runs in another terminal."), hint("enter", "go there"), hint("A", "adopt it"))
        if session["resets_at"] and not session.get("asks_about_limit"):
            lifts = Text(f"The usage limit lifts at {wording.clock(session['resets_at'])}.", amber)
            yield hints(lifts, hint("M", "move"), hint("U", "accounts"))
        delay = self._board.delays.get(session["id"])
        if session["queued"] and (delay or state != "idle"):
            queued = f"{wording.counted(session['queued'], 'message')} queued" + f", because {delay}" * bool(delay)
            recall = hint("u", "take back") if self._outbox.can_take_back(session) else Text()
            yield hints(label(f"{queued}.", "cyan"), recall)
        if draft := self._outbox.draft(session):
            yield hints(Text(f"✎ Draft: {one_line(draft, 40)}", "cyan"), hint("s", "go on with it"))
        if standing := dotted(wording.standing(session)):
            can_send = session["check"] == "failed" or wording.has_feedback(session["pull_request"])
            offers = [hint("F", "send it to the agent")] * can_send + [hint("S", "start again")] * wording.has_crashed(
                session
            )
            yield hints(standing, *offers, *[hint("m", "merge"), hint("x", "discard")] * session["unmerged"])
        for conflict in session["conflicts"]:
            other = self._board.sessions.get(conflict["session"], {}).get("name", "another session")
            other = other if conflict["session"] else session["base"] or "its base"
            yield label(f"≠ Would conflict with {other}: {', '.join(conflict['files'])}", "red")
        if (reach := wording.reach(session, "meaning")) and not self.card.request:
            yield Text(
                f"{wording.reach(session, 'sign')} {sentence(reach.plain)}.", self._palette.style(str(reach.style))
            )


def _usage(session: Session) -> Text:
    said = wording.usage_fields(session["usage"])
    forms = {"MODEL": "{}", "EFFORT": "{} effort", "CONTEXT": "context {}", "COST": "{}", "QUOTA": "{}"}
    figures = dotted(label(form.format(said[name]), "dim") for name, form in forms.items() if said[name])
    return hints(figures, hint("U", "accounts") if said["QUOTA"] else Text())
