"""What a use case knows of whoever called it: their environment, and a way to tell them how it is going."""

import asyncio
from collections.abc import Callable

from msgspec import structs

from byre.agents.environment import login_environment
from byre.api.origin import Origin
from byre.core.session import Session

Tell = Callable[[str, object], None]


def ignore_progress(method: str, params: object) -> None:
    pass


async def environment_of(origin: Origin | None) -> dict[str, str]:
    """The client's, or the user's log-in environment for one that has none, such as a page."""
    if origin and origin.env is not None:
        return origin.env
    return await asyncio.to_thread(login_environment)


async def login_origin(origin: Origin | None = None) -> Origin:
    """The origin with its environment filled in, so that many runs need only one log-in shell."""
    return structs.replace(origin or Origin(), env=await environment_of(origin))


def origin_of(session: Session, origin: Origin | None = None) -> Origin:
    """For a caller with no environment of its own, the session's serves."""
    return origin if origin and origin.env is not None else Origin(session.env, umask=session.record.spec.umask)
