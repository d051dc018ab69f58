"""What a view-only device may do. All else is refused, so a new route or operation is closed to it by default."""

from typing import Any

from msgspec import structs

# Not every operation that `reads`: `sessions.read` marks a session as read, and `daemon.stop` stores nothing.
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
        "sessions.show",
        "sessions.transcript",
        "sessions.turns",
        "tasks.list",
        "tasks.show",
        "workspaces.list",
    }
)
REFUSAL = "this device was paired to view only, so nothing was done"


def without_origin(params: Any) -> Any:
    """An environment of the caller's choice could have git run any command."""
    return structs.replace(params, origin=None) if hasattr(params, "origin") else params
