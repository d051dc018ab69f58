"""What is declared about an operation."""

from dataclasses import dataclass
from typing import Any

from byre.api.parameters import Nothing


@dataclass(frozen=True)
class Operation:
    name: str
    takes: type[Nothing]
    gives: Any
    does: str
    reads: bool = False  # It changes nothing, and its answer need not wait for a commit.
    waits: bool = False  # It is given up when its caller hangs up. Others always run to their end.
    streams: bool = False  # It sends each result as an `event` notification, and never returns.
    local: bool = False  # Not over HTTP: it needs a descriptor, or decides who may use HTTP at all.
    public: bool = True  # Otherwise it serves only byre's own parts, and may change.
    tool: str | None = None  # Its name as an MCP tool, if agents may call it.
