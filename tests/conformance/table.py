"""The rows that the suite proves, and the table of them: `PYTHONPATH=tests python -m conformance.table`."""

import importlib
import re
from itertools import product
from pathlib import Path

import pytest

from byre.agents.builtin import ADAPTERS
from rig import profiles

PAGE = Path(__file__).parents[2] / "docs/agents.md"
BOTH = ("terminal", "headless")
AGENTS = [name for name in ADAPTERS if name in profiles.NAMES]
ROWS: dict[str, tuple[str, ...]] = {}
_TABLE = re.compile(r"(?<=<!-- table -->\n).*?(?=<!-- end -->)", re.DOTALL)


def lacks(agent, row, mode="terminal"):
    """A test that meets such a gap asserts the refusal, or that the agent indeed has no such thing."""
    return mode in getattr(profiles.of(agent), "LACKS", {}).get(row, "").split()


QUICK = ("claude", "codex", "pi")  # The others start too slowly for every run.


def proves(*rows, modes=BOTH, together=False, quick=None):
    """Runs the test for each agent, and for each mode unless it goes through them `together`.

    With `quick`, an agent and a mode, every other case is long.
    """
    ROWS.update(dict.fromkeys(rows, modes))
    agents = [pytest.param(name, marks=[pytest.mark.long] * (name not in QUICK)) for name in AGENTS]

    def decorate(test):
        if quick:
            cases = [pytest.param(*case, marks=[pytest.mark.long] * (case != quick)) for case in product(AGENTS, modes)]
            return pytest.mark.timeout(300)(pytest.mark.parametrize(("agent", "mode"), cases)(test))
        test = pytest.mark.timeout(300)(pytest.mark.parametrize("agent", agents)(test))
        return test if together or len(modes) == 1 else pytest.mark.parametrize("mode", modes)(test)

    return decorate


def render():
    for module in ("test_turns", "test_requests", "test_lifecycle", "test_sandbox"):
        importlib.import_module(f"conformance.{module}")

    def cell(agent, row):
        has = [mode for mode in ROWS[row] if not lacks(agent, row, mode)]
        return "yes" if len(has) == len(ROWS[row]) else has[0] if has else "no"

    rows = [["", *(f"`{agent}`" for agent in AGENTS)], ["---"] * (len(AGENTS) + 1)]
    rows.append(["Version", *(ADAPTERS[agent].tested for agent in AGENTS)])
    rows += [[row[0].upper() + row[1:], *(cell(agent, row) for agent in AGENTS)] for row in sorted(ROWS, key=_place)]
    return "".join(f"| {' | '.join(row)} |\n".replace("|  |", "| |") for row in rows)


def _place(row):
    return ROWS[row] != BOTH, row


def current_page():
    return _TABLE.sub(lambda _: render(), PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(importlib.import_module("conformance.table").current_page())
