"""byre beside tmux and zellij, in one run: `python bench/terminal.py [PART…]`. Put zellij on PATH to include it."""

import os
import statistics
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from crowd import many, reports, scale
from echo import ECHOER, coloured_lines, percentile, report
from peers import Peer, attached, peers, versions

STREAMS = 20
# Twenty lines a second, from a builtin, so that starting processes is no part of the load.
STREAM = ["bash", "-c", r"while ! read -t 0.05; do printf '\e[32m%s\e[0m %080d\n' $((n += 1)) $n; done"]


def compare(what: str, figures: Mapping[str, float], unit: str, target: str) -> None:
    for peer, figure in figures.items():
        if peer != "byre":
            report(what, figures["byre"], figure, unit, f"{peer:6}", target if peer == "tmux" else "none")


def compare_echoes(what: str, times: Mapping[str, Sequence[float]], target: str) -> None:
    for name, share in (("median", 0.5), ("99th percentile", 0.99)):
        compare(
            f"{what}, {name}", {peer: percentile(found, share) * 1e3 for peer, found in times.items()}, "ms", target
        )


def echo(sides: list[Peer]) -> None:
    with ExitStack() as stack:
        users = {peer.name: stack.enter_context(attached(peer, ECHOER)) for peer in sides}
        times: dict[str, list[float]] = {name: [] for name in users}
        for _ in range(20):
            for name, user in users.items():
                times[name] += user.echo_times(20 if name == "zellij" else 100)
    compare_echoes("key echo", times, "≤ 1.25")


def pace(sides: list[Peer]) -> None:
    """As a person types. The first key after attaching is measured apart, in a new session each time."""
    first: dict[str, list[float]] = {peer.name: [] for peer in sides[:2]}
    later: dict[str, list[float]] = {name: [] for name in first}
    for _ in range(10):
        for peer in sides[:2]:
            with attached(peer, ECHOER) as user:
                times = user.echo_times(21, 0.15)
            first[peer.name].append(times[0] * 1e3)
            later[peer.name] += [time * 1e3 for time in times[1:]]
    for what, times, target in (("key echo, 150 ms apart", later, "≤ 1.1"), ("the first key", first, "not slow")):
        compare(what, {name: statistics.median(found) for name, found in times.items()}, "ms", target)


def load(sides: list[Peer]) -> None:
    """One at a time, since each has the machine's cores to itself."""
    path = sides[0].world.write("flood", coloured_lines(100_000))
    times = {}
    for peer in sides:
        with attached(peer, ECHOER) as user:
            others = [peer.start(STREAM) for _ in range(STREAMS)]
            others.append(peer.start(["sh", "-c", f"while cat {path}; do :; done"]))
            time.sleep(2)
            times[peer.name] = user.echo_times(300 if peer.name == "zellij" else 2000)
            for session in reversed(others):
                peer.close(session)
    compare_echoes("key echo under load", times, "≤ 1")


def flood(sides: list[Peer]) -> None:
    path = sides[0].world.write("flood", coloured_lines(400_000))
    size, program = path.stat().st_size, ["sh", "-c", f"echo READY; while read n; do cat {path}; echo DONE$n; done"]
    with ExitStack() as stack:
        users = {peer.name: stack.enter_context(attached(peer, program)) for peer in sides}
        rates: dict[str, list[float]] = {name: [] for name in users}
        shown = dict.fromkeys(users, 2.0)
        for number in range(5):
            for name, user in users.items():
                began = time.perf_counter()
                os.write(user.master, b"%d\r" % number)
                shown[name] = min(shown[name], user.read_until(b"DONE%d" % number) / size)
                rates[name].append(size / 1e6 / (time.perf_counter() - began))
                user.drain(0.5)
    compare(
        "flood of coloured lines", {name: statistics.median(found) for name, found in rates.items()}, "MB/s", "≥ 2.3"
    )
    print("  bytes shown per byte printed:", ", ".join(f"{name} {share:.2f}" for name, share in shown.items()))


def main() -> None:
    print(versions(), flush=True)
    for part in (echo, pace, load, flood, reports, many, scale):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with peers() as sides:
                part(sides)


if __name__ == "__main__":
    main()
