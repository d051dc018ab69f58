"""Chooses the terminal program."""

from collections.abc import Mapping
from pathlib import Path

from byre.model.errors import ByreError
from byre.panes.iterm import ITerm
from byre.panes.kitty import Kitty
from byre.panes.program import Program, Surroundings
from byre.panes.tmux import Tmux
from byre.panes.wezterm import WezTerm
from byre.system import wsl

_KINDS: dict[str, type[Program]] = {kind.name: kind for kind in (Tmux, Kitty, WezTerm, ITerm)}
NAMES = tuple(_KINDS)


def find(name: str | None, env: Mapping[str, str], *, wezterm: str | None = None, root: Path = wsl.ROOT) -> Program:
    """The named program, or the one that the user is in, once it is known to answer. Changes nothing."""
    kind = _current(env) if name is None else _KINDS.get(name)
    if kind is not None:
        return kind.reach(Surroundings(env, wezterm, root))
    if name is None:
        raise ByreError("missing", f"byre cannot open tabs in this terminal; use --into {'|'.join(NAMES)}")
    raise ByreError("invalid", f"there is no terminal program {name!r}; byre knows {', '.join(NAMES)}")


def _current(env: Mapping[str, str]) -> type[Program] | None:
    """A terminal inherits the markers of the one that started it, so the signs that get overwritten count first."""
    if env.get("TMUX"):
        return Tmux
    if env.get("TERM") == "xterm-kitty":
        return Kitty
    if said := env.get("TERM_PROGRAM"):
        return next((kind for kind in _KINDS.values() if kind.term_program == said), None)
    return next((kind for kind in _KINDS.values() if any(map(env.get, kind.markers))), None)
