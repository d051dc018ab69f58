"""Each account's quota and usage limit, as its sessions last told them. They are kept when the sessions have gone."""

import msgspec
from msgspec import structs

from byre.core.session import Heard
from byre.model.account import Account
from byre.model.facts import TurnEnded, Used
from byre.store.journal import Journal
from byre.system.clock import Clock

_KEY = "accounts"
_UNKNOWN_RESET = 900.0
_AFTER_RESET = 1.0
_PAST_RESET = 60.0  # A reset that is older than this when it is named is not believed.


class Accounts:
    def __init__(self, journal: Journal, clock: Clock) -> None:
        self._journal = journal
        self._clock = clock
        self._known = msgspec.convert(journal.meta.get(_KEY) or {}, dict[str, Account])

    def all(self) -> list[Account]:
        """Without the windows and limits that have run out."""
        now, current = self._clock.wall(), []
        for account in self._known.values():
            quotas = tuple(quota for quota in account.quotas if (quota.resets_at or now) >= now)
            limited = self.held_until(account.agent) is not None
            resets_at = account.resets_at if limited else None
            current.append(structs.replace(account, quotas=quotas, limited=limited, resets_at=resets_at))
        return current

    def held_until(self, agent: str) -> float | None:
        if not ((account := self._known.get(agent)) and account.limited):
            return None
        until = max(account.resets_at, account.seen) if account.resets_at else account.seen + _UNKNOWN_RESET
        return until + _AFTER_RESET if until + _AFTER_RESET > self._clock.wall() else None

    def note_limit(self, agent: str, resets_at: float | None) -> None:
        is_believed = resets_at and resets_at > self._clock.wall() - _PAST_RESET
        self._update(agent, limited=True, resets_at=resets_at if is_believed else None)

    def on_heard(self, signal: Heard) -> None:
        fact, agent = signal.fact, signal.session.shown.agent
        if isinstance(fact, Used) and fact.usage.quotas:
            if not (known := self._known.get(agent)) or known.quotas != fact.usage.quotas:
                self._update(agent, quotas=fact.usage.quotas)
        elif isinstance(fact, TurnEnded) and fact.limited:
            self.note_limit(agent, fact.resets_at)
        elif isinstance(fact, TurnEnded) and fact.outcome == "done" and self.held_until(agent):
            self._update(agent, limited=False, resets_at=None)

    def _update(self, agent: str, **changes: object) -> None:
        now = self._clock.wall()
        known = self._known.get(agent, Account(agent=agent, seen=now))
        changes = {"limited": self.held_until(agent) is not None, "seen": now} | changes
        self._known[agent] = structs.replace(known, **changes)
        self._journal.put("meta", _KEY, self._known)
