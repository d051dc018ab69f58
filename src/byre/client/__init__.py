"""The Python client. It starts the daemon if need be, and carries on across the daemon's restarts."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from byre.client.typed import AsyncClient, ByreError, Client, Event, Reply, Request, Session, Task, Turn

__all__ = ["AsyncClient", "ByreError", "Client", "Event", "Reply", "Request", "Session", "Task", "Turn"]


def __getattr__(name: str) -> object:
    # On first use: the command line imports this package too, and cannot afford the types.
    if name not in __all__:
        raise AttributeError(name)
    from byre.client import typed

    return getattr(typed, name)
