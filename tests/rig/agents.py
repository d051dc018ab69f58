"""Running one test with several agents."""

import pytest


def long(*values):
    """A case that `scripts/test` leaves to `scripts/test -m long`: a slow repeat of what another case shows."""
    return pytest.param(*values, marks=pytest.mark.long)


def with_agents(*names, also=()):
    return pytest.mark.parametrize("agent", [*names, *map(long, also)])
