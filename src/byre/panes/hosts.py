"""The terminal programs whose panes can be observed."""

from collections.abc import Mapping

from byre.model.place import Endpoint
from byre.panes.host import Host
from byre.panes.iterm import ITermHost
from byre.panes.kitty import KittyHost
from byre.panes.tmux import TmuxHost
from byre.panes.wezterm import WezTermHost

_KINDS: dict[str, type[Host]] = {kind.name: kind for kind in (TmuxHost, KittyHost, WezTermHost, ITermHost)}


def endpoints_in(env: Mapping[str, str]) -> list[Endpoint]:
    return [endpoint for kind in _KINDS.values() for endpoint in kind.endpoints(env) if endpoint.address.isprintable()]


def host_at(endpoint: Endpoint) -> Host:
    return _KINDS[endpoint.program](endpoint)
