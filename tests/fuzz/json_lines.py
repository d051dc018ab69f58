"""Changes lines of JSON so that they stay JSON, with the words that byre's own source looks for."""

import ast
import gzip
import json
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from random import Random

import byre
from fuzz.target import SEEDS

SOURCE = Path(byre.__file__).parent
_NUMBERS = [0, 1, -1, 100, 429, 1440, 0.5, 2**53 - 1, 2**64, -(10**30), 1e308, float("inf"), float("nan")]
_TEXTS = ["", " ", "\n", "\0", "\ud83d", "猫\u202e", "\x1b[2J", "a/b", "x" * 300, "0001-01-01T00:00:00+23:59"]
_ODD = [None, True, False, [], {}, *_NUMBERS, *_TEXTS]
_DEEP = "<deep>"  # Spelt out only in the finished line, since `json` could not write it.


def recorded(pattern: str, lines: int = 12) -> list[bytes]:
    """Stretches of the recordings, each after the first lines, in which a protocol shakes hands."""
    found = []
    for path in sorted(SEEDS.glob(f"{pattern}.jsonl.gz")):
        whole = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
        start = next((number for number, line in enumerate(whole) if line.startswith(b'{"byre"')), 0)
        found += [b"".join(whole[:start] + whole[first : first + lines]) for first in range(start, len(whole), lines)]
        found.append(b"".join(whole))
    return found


def lines_of(*values: object) -> bytes:
    return b"".join(json.dumps(value).encode() + b"\n" for value in values)


@cache
def _vocabularies(patterns: tuple[str, ...]) -> list[list[str]]:
    """The strings of each function and each constant. Those that stand together there belong together in a message."""
    trees = [ast.parse(path.read_text()) for pattern in patterns for path in sorted(SOURCE.glob(pattern))]
    parts = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Assign))
    constants = ([node.value for node in ast.walk(part) if isinstance(node, ast.Constant)] for part in parts)
    found = ([word for word in words if isinstance(word, str) and 0 < len(word) < 45] for words in constants)
    return [words for words in found if words]


def _containers(value: object) -> Iterator[dict | list]:
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _containers(inner)


def _invented(words: list[str], chance: Random, depth: int = 0) -> object:
    match chance.randrange(8 if depth < 3 else 4):
        case 0 | 1:
            return chance.choice(words)
        case 2 | 3:
            return json.loads(json.dumps(chance.choice([*_ODD, _DEEP])))
        case 4:
            return [_invented(words, chance, depth + 1) for _ in range(chance.randint(1, 2))]
        case 5:  # Errors and arguments come as JSON inside a string.
            return json.dumps({chance.choice(words): _invented(words, chance, depth + 1)})
    return {chance.choice(words): _invented(words, chance, depth + 1) for _ in range(chance.randint(1, 4))}


def _changed(line: bytes, words: list[str], chance: Random) -> bytes:
    try:
        value = json.loads(line)
        container = chance.choice(list(_containers(value)))
    except (ValueError, IndexError, RecursionError):
        return b"{}"
    for _ in range(chance.randint(1, 3)):
        places = list(container if isinstance(container, dict) else range(len(container)))
        if places and chance.random() < 0.15:
            del container[chance.choice(places)]
        elif places and chance.random() < 0.5:
            container[chance.choice(places)] = _invented(words, chance)
        elif isinstance(container, dict):
            container[chance.choice(words)] = _invented(words, chance)
        else:
            container.append(_invented(words, chance))
    depth = chance.choice([50, 300, 600, 900, 980, 2000])
    return json.dumps(value).replace(f'"{_DEEP}"', "[" * depth + "]" * depth).encode()


def mutation(seeds: Callable[[], list[bytes]], patterns: tuple[str, ...]) -> Callable[[bytes, Random], bytes]:
    known = cache(lambda: sorted({line for seed in seeds() for line in seed.splitlines()}))

    def mutate(data: bytes, chance: Random) -> bytes:
        lines = data.splitlines() or [b"{}"]
        place = chance.randrange(len(lines))
        match chance.randrange(8):
            case 0:
                del lines[place : place + chance.randint(1, 5)]
            case 1:
                lines.insert(place, chance.choice(known()))
            case 2:
                lines.insert(place, chance.choice(lines))
            case _:
                lines[place] = _changed(lines[place], chance.choice(_vocabularies(patterns)), chance)
        return b"".join(line + b"\n" for line in lines)

    return mutate
