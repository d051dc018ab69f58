"""The terminal programs whose panes can be observed."""

from collections.abc import Mapping

from byre.model.place import Lead
from byre.panes.host import Host
from byre.panes.iterm import ITermHost
from byre.panes.kitty import KittyHost
from byre.panes.tmux import TmuxHost
from byre.panes.wezterm import WezTermHost

_KINDS: dict[str, type[Host]] = {kind.name: kind for kind in (TmuxHost, KittyHost, WezTermHost, ITermHost)}


def leads_in(env: Mapping[str, str]) -> list[Lead]:
    return [lead for kind in _KINDS.values() for lead in kind.leads(env) if lead.address.isprintable()]


def host_at(lead: Lead) -> Host:
    return _KINDS[lead.program](lead)
