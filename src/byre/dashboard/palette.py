"""Colours. They are the terminal's own, and tints of its background if it tells what that is."""

import os
from dataclasses import dataclass

from rich.text import Text

from byre.dashboard.board import Session
from byre.local import wording
from byre.terminal.colours import Colours, Rgb

_AMBER = (240, 170, 40)


@dataclass(frozen=True)
class Palette:
    amber: str = "yellow"
    rule: str = "ansi_bright_black"  # As style sheets spell it.
    selected: str = ""
    blocked: str = ""
    selected_and_blocked: str = ""

    @classmethod
    def of(cls, colours: Colours | None) -> "Palette":
        if colours is None or colours.background is None:
            return cls()
        foreground, background = colours.defaults()

        def tint(towards: Rgb, share: float) -> str:
            mixed = (round(old + (new - old) * share) for old, new in zip(background, towards, strict=True))
            return "#" + bytes(mixed).hex()

        selected = f"on {tint(foreground, 0.13)}"
        subtle = os.environ.get("COLORTERM") in ("truecolor", "24bit")  # 256 colours have faint greys only.
        return cls(
            amber="yellow" if colours.dark else "#9a6700",  # Most terminals' yellow cannot be read on white.
            rule=tint(foreground, 0.25),
            selected=selected,
            blocked=f"on {tint(_AMBER, 0.1)}" if subtle else "",
            selected_and_blocked=f"on {tint(_AMBER, 0.24)}" if subtle else selected,
        )

    def style(self, style: str) -> str:
        return style.replace("yellow", self.amber)

    def state(self, session: Session, *, stale: bool, brief: bool = False) -> Text:
        if stale:
            return Text(f"? was {'waiting' if session['state'] == 'blocked' else session['state']}", "dim")
        return self.adapted(wording.state(session, brief=brief))

    def adapted(self, text: Text) -> Text:
        return Text(text.plain, self.style(str(text.style)))
