"""Each fuzz target on its seeds, and on every input that once failed. This needs no fuzzer."""

import pytest

from fuzz.target import FAILED
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_takes_its_seeds(name):
    target = TARGETS[name]
    seeds = target.seeds()
    assert seeds
    for seed in seeds:
        target.check(seed)


@pytest.mark.parametrize("path", sorted(FAILED.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_input_that_once_failed_passes(path):
    TARGETS[path.parent.name].check(path.read_bytes())
