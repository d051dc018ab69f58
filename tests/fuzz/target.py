"""What a fuzz target is."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random
from zlib import crc32

SEEDS = Path(__file__).with_name("seeds")
FAILED = Path(__file__).with_name("failed")  # A folder for each target, of the inputs that once broke it.


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]  # Raises if byre mishandles the input.
    seeds: Callable[[], list[bytes]]
    covers: tuple[str, ...]  # Patterns for the files under src/byre that it is to reach.
    mutate: Callable[[bytes, Random], bytes]  # Knows the input's structure. Takes turns with changes to single bytes.
    longest: int = 2048


def chance_of(data: bytes) -> Random:
    """Whatever else a check chooses follows from its input, so that a failure can be had again."""
    return Random(crc32(data))


def pieces(data: bytes, chance: Random) -> list[bytes]:
    """The data as some reads might deliver it. A short one may come byte by byte."""
    count = chance.choice([1, 3, 20, 300])
    cuts = sorted(chance.sample(range(1, len(data)), min(count, len(data) - 1))) if data else []
    return [data[start:end] for start, end in pairwise([0, *cuts, len(data)]) if end]


def splicing(make: Callable[[Random], bytes]) -> Callable[[bytes, Random], bytes]:
    """A mutation that puts in something that `make` has made: whole, or cut short."""

    def mutate(data: bytes, chance: Random) -> bytes:
        for _ in range(chance.randint(1, 4)):
            place, word = chance.choice([0, len(data), chance.randint(0, len(data))]), make(chance)
            if chance.random() < 0.1:
                word = word[: chance.randint(0, len(word))]
            data = data[:place] + word + data[place + chance.choice([0, 0, 0, 1, 8]) :]
        return data

    return mutate


def made_by(make: Callable[[Random], bytes], words: int, count: int = 40) -> list[bytes]:
    chance = Random(0)
    return [b"".join(make(chance) for _ in range(chance.randint(1, words))) for _ in range(count)]
