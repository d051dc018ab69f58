"""The stated limits that no other test tries. `bench/limits.py` runs all of them, under caps on memory and time."""

import pytest

from rig import limits

CHEAP = [limits.name, limits.nesting, limits.scrollback, limits.paused_headless_run]


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "limit", [pytest.param(limit, marks=[] if limit in CHEAP else pytest.mark.long) for limit in limits.ALL]
)
def test_a_limit_is_where_the_docs_say(byre, limit):
    limit(byre)
