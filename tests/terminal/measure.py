"""Prints the figures in docs/performance.md: the best of five runs, in processor time, at 120 by 40."""

import time
import timeit

import psutil

from byre.terminal.drawing import at_once
from byre.terminal.emulator import Emulator
from byre.terminal.repaint import frame, repaint
from byre.terminal.sequences import SequenceFilter

LINE = b"\x1b[3%dm%06d\x1b[0m the quick brown fox jumps over the lazy dog \x1b[1;32mok\x1b[0m and then some more\r\n"
COLOURED = b"".join(LINE % (number % 8, number) for number in range(200))
PLAIN = (b"x" * 90 + b"\r\n") * 200


def seconds(action, number=1):
    return min(timeit.repeat(action, timer=time.thread_time, number=number, repeat=5)) / number


def filled():
    emulator = Emulator(120, 40, 10_000)
    emulator.feed(COLOURED * 60)
    return emulator


def megabytes():
    return psutil.Process().memory_info().rss / 1e6


def main():
    before = megabytes()
    emulators = [filled() for _ in range(20)]
    print(f"10,000 lines: {(megabytes() - before) / 20:.1f} MB")
    packing = min(timeit.timeit(emulator.compress, timer=time.thread_time, number=1) for emulator in emulators)
    print(f"compressed: {(megabytes() - before) / 20:.1f} MB, in {packing * 1e3:.0f} ms")

    emulator = filled()
    saved = at_once(emulator.snapshot())
    print(f"snapshot: {(len(saved.snapshot) + len(saved.repaint)) / 1e6:.1f} MB")
    for name, action in {
        "snapshot": emulator.snapshot,
        "restore": lambda: Emulator.restore(saved, 10_000),
        "repaint": lambda: at_once(repaint(emulator)),
        "frame": lambda: at_once(frame(emulator, 120, 40)),
        "view": emulator.view,
    }.items():
        print(f"{name}: {seconds(action) * 1e3:.1f} ms")

    for name, feed in {"filter": SequenceFilter().feed, "emulator": emulator.feed}.items():
        key, coloured, plain = (seconds(lambda: feed(data), 200) for data in (b"a", COLOURED, PLAIN))  # noqa: B023
        rates = len(COLOURED) / coloured / 1e6, len(PLAIN) / plain / 1e6
        print(f"{name}: one key {key * 1e6:.1f} µs, coloured {rates[0]:.0f} MB/s, plain {rates[1]:.0f} MB/s")


if __name__ == "__main__":
    main()
