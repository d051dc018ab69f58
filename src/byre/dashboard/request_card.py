"""The request that the selected session waits on.

A key settles only the request on this card, by its id, and only once that has been in view for a moment. So a key
that was meant for one request, or is still held down, never settles the next.
"""

import time

from rich.text import Text
from textual.app import ComposeResult
from textual.timer import Timer
from textual.widget import Widget

from byre.dashboard.board import Request
from byre.dashboard.lines import Lines, hint, hints, legend, prose, wrapped
from byre.dashboard.palette import Palette
from byre.local import wording
from byre.local.guard import IN_VIEW_FOR, REPEATS_WITHIN

_FRAME = 3  # The border and the keys.
_FEWEST_ROWS = 2


def body(request: Request, width: int) -> list[Text]:
    lines: list[Text] = []
    for line in wording.request_body(request).plain.split("\n"):
        line = line.removeprefix("  ")
        colour = {"+": "green", "-": "red"}.get(line[:1], "") if request["kind"] == "approval" else ""
        lines.append(Text(line, colour if lines else "bold"))
    return wrapped(
        lines + [prose(request["detail"], "dim")] * bool(request["about"] == "limit" and request["detail"]), width
    )


def quick_options(request: Request) -> list[str]:
    """Those that a digit can choose."""
    questions = request["questions"]
    return questions[0]["options"][:9] if len(questions) == 1 and not questions[0]["multiple"] else []


def _kind(request: Request) -> str:
    if request["needs_attach"]:
        return "Dialog"
    if request["about"] == "limit":
        return "Usage limit"
    return "Sandbox" if request.get("address") else "Trust" if request["trust"] else str(request["kind"]).capitalize()


class RequestCard(Widget):
    def __init__(self, palette: Palette) -> None:
        super().__init__()
        self._palette = palette
        self._body = Lines(id="request")
        self._keys = Lines(id="request-keys")
        self._timer: Timer | None = None
        self._armed = False
        self._arms_at = 0.0
        self.request: Request | None = None
        self.display = False

    def compose(self) -> ComposeResult:
        yield self._body
        yield self._keys

    @property
    def is_whole(self) -> bool:
        fits = isinstance(self.parent, Widget) and self.parent.region.contains_region(self._body.region)
        return fits and self._body.size.height > 0 and not self._body.hidden

    def fit_into(self, rows: int) -> None:
        """In cells, since Textual leaves any other limit out when it measures the card's own height."""
        self._body.styles.max_height = max(_FEWEST_ROWS, rows - _FRAME)

    def on_resize(self) -> None:
        if self._armed:
            self._arm()

    def present(self, requests: list[Request]) -> None:
        request = requests[0] if requests else None
        self.display = request is not None
        if request:
            self.border_title = f"▲ {_kind(request)}" + f", 1 of {len(requests)}" * (len(requests) > 1)
        if (request and request["id"]) != (self.request and self.request["id"]):
            self.request = request
            if request:
                # The screen above shows a dialog better than its copy here would.
                shown = request | {"detail": ""} if request["needs_attach"] else request
                self._body.show(lambda width: body(shown, width), afresh=True)
            self.disarm()

    def accepts_key(self) -> bool:
        """Whether the user has had time to see the request. Every call restarts the wait."""
        armed = self._armed
        self.disarm(REPEATS_WITHIN)
        return armed

    def disarm(self, wait: float = IN_VIEW_FOR) -> None:
        now = time.monotonic()
        self._armed, self._arms_at = False, max(self._arms_at, now + wait)
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(self._arms_at - now, self._arm) if self.request else None
        self._keys.show(lambda width: [Text()])

    def _arm(self) -> None:
        self._armed = True
        self._keys.show(lambda width: [self._offer()])

    def _offer(self) -> Text:
        request, style = self.request, f"bold {self._palette.amber}"
        if request is None:
            return Text()
        if request["needs_attach"]:
            return hint("enter", "answer it in its pane" if request["observed"] else "attach to answer it", style)
        if request["kind"] == "question":
            count = len(quick_options(request))
            digits = legend(f"1-{count}", "choose", style) if count > 1 else Text()
            return hints(
                digits, hint("a", "answer", style), hint("n", "dismiss" if request["about"] else "decline", style)
            )
        if request["trust"]:
            return hints(hint("y", "trust this folder", style), hint("n", "do not", style))
        always = hint("Y", "always", style) if request["always"] else Text()
        if request.get("address"):
            allow = hint("y", "allow for this session", style), hint("T", "this repository", style)
            return hints(*allow, always, hint("n", "deny", style))
        approve = hint("y", "approve" if self.is_whole else "read it all, then approve", style)
        return hints(approve, always, hint("n", "deny", style))
