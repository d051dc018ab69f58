"""Chooses the terminal program."""

from collections.abc import Mapping
from pathlib import Path

from byre.model.errors import ByreError
from byre.panes.iterm import ITerm
from byre.panes.kitty import Kitty
from byre.panes.program import ClientContext, Program
from byre.panes.tmux import Tmux
from byre.panes.wezterm import WezTerm
from byre.system import wsl

_KINDS: dict[str, type[Program]] = {kind.name: kind for kind in (Tmux, Kitty, WezTerm, ITerm)}
NAMES = tuple(_KINDS)


def find(name: str | None, env: Mapping[str, str], *, wezterm: str | None = None, root: Path = wsl.ROOT) -> Program:
    """The named program, or else the one that the user is in, checked to be reachable. Changes nothing."""
    kind = _current(env) if name is None else _KINDS.get(name)
    if kind is not None:
        return kind.connect(ClientContext(env, wezterm, root))
    if name is None:
        raise ByreError("missing", f"byre cannot open tabs in this terminal; use --into {'|'.join(NAMES)}")
    raise ByreError("invalid", f"there is no terminal program {name!r}; byre knows {', '.join(NAMES)}")


def _current(env: Mapping[str, str]) -> type[Program] | None:
    """A terminal inherits the variables of the one that started it, so those that get overwritten come first."""
    if env.get("TMUX"):
        return Tmux
    if env.get("TERM") == "xterm-kitty":
        return Kitty
    if term_program := env.get("TERM_PROGRAM"):
        return next((kind for kind in _KINDS.values() if kind.term_program == term_program), None)
    return next((kind for kind in _KINDS.values() if any(map(env.get, kind.markers))), None)
