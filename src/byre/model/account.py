"""What is known of an account's quota. An account is an agent's name in the configuration."""

from msgspec import Struct

from byre.model.usage import Quota


class Account(Struct, frozen=True, kw_only=True):
    agent: str
    quotas: tuple[Quota, ...] = ()
    limited: bool = False
    resets_at: float | None = None  # Of that limit, if the agent has said.
    seen: float  # When its agent last told any of this.
    host: str | None = None
