"""What a view-only device may do. All else is refused, so a new route or operation is closed to it by default."""

from typing import Any

from msgspec import structs

from byre.api.parameters import Read

# Not every operation that `reads`: `daemon.stop` does, in that it stores nothing.
# Not `push.subscribe`, which has the daemon connect to an address of the caller's choice.
ROUTES = frozenset(
    {
        "events",
        "openapi",
        "terminal",  # Only as a watcher.
        "accounts.list",
        "agents.list",
        "daemon.status",
        "events.follow",
        "history.read",
        "history.search",
        "hosts.list",
        "jobs.list",
        "pairing.show",
        "pairing.spend",
        "requests.list",
        "sessions.checked",
        "sessions.conversation",
        "sessions.diff",
        "sessions.explain",
        "sessions.list",
        "sessions.read",
        "sessions.show",
        "sessions.transcript",
        "sessions.turns",
        "tasks.list",
        "tasks.show",
        "turns.message",
        "workspaces.list",
    }
)
REFUSAL = "this device was paired to view only, so nothing was done"


def narrowed(params: Any) -> Any:
    if isinstance(params, Read):
        return structs.replace(params, peek=True)
    # An environment of the caller's choice could have git run any command.
    return structs.replace(params, origin=None) if hasattr(params, "origin") else params
