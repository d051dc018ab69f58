"""The agents that byre knows without being told."""

from byre.agents.acp.adapter import AcpAdapter
from byre.agents.adapter import Adapter
from byre.agents.claude.adapter import Claude
from byre.agents.codex.adapter import Codex
from byre.agents.gemini.adapter import Gemini
from byre.agents.omp.adapter import Omp
from byre.agents.opencode.adapter import Opencode
from byre.agents.pi.adapter import Pi

__all__ = ["ADAPTERS", "AcpAdapter"]

ADAPTERS: dict[str, Adapter] = {kind.name: kind() for kind in (Claude, Codex, Pi, Omp, Gemini, Opencode)}
