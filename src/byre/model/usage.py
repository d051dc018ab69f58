"""What a run has consumed. None means unknown, which is never shown as zero."""

from msgspec import Struct, structs

_COUNTS = ("input_tokens", "output_tokens", "context_tokens", "cost_usd")


class Quota(Struct, frozen=True, omit_defaults=True):
    window: str  # Such as "5h" or "7d".
    used_percent: float
    resets_at: float | None = None


class Usage(Struct, frozen=True, omit_defaults=True):
    model: str | None = None
    effort: str | None = None
    version: str | None = None
    input_tokens: int | None = None  # Cached ones included.
    output_tokens: int | None = None
    context_tokens: int | None = None
    context_window: int | None = None
    cost_usd: float | None = None
    quotas: tuple[Quota, ...] | None = None

    def updated(self, newer: "Usage") -> "Usage":
        known = {name: value for name, value in structs.asdict(newer).items() if value is not None}
        return structs.replace(self, **known)

    def counts(self) -> "Usage":
        """The fields that belong to the conversation, and so carry over to its next run."""
        return Usage(**{name: getattr(self, name) for name in _COUNTS})

    def without_counts(self) -> "Usage":
        """The fields that belong to the run, and so carry over to its next conversation."""
        return structs.replace(self, **dict.fromkeys(_COUNTS))

    def at_least(self, totals: "Usage") -> "Usage":
        known = {name: value for name in ("input_tokens", "output_tokens") if (value := getattr(totals, name))}
        return structs.replace(self, **{name: max(value, getattr(self, name) or 0) for name, value in known.items()})

    def plus(self, more: "Usage") -> "Usage":
        sums = {
            name: (getattr(self, name) or 0) + getattr(more, name)
            for name in ("input_tokens", "output_tokens", "cost_usd")
            if getattr(more, name) is not None
        }
        return structs.replace(self.updated(more), **sums)
