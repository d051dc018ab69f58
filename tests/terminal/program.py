"""A program's terminal as the daemon assembles it."""

from byre.terminal.emulator import Emulator
from byre.terminal.sequences import SequenceFilter

SIZE = (20, 6)


class Program:
    def __init__(self, output=b"", size=SIZE, scrollback=1000):
        self.filter = SequenceFilter()
        self.emulator = Emulator(*size, scrollback)
        self.replies = b""
        self.print(output)

    def print(self, output):
        """Returns what a viewer gets."""
        filtered = self.filter.feed(output)
        self.replies += self.emulator.feed(filtered.parsed)
        return filtered.shown


def emulate(output=b"", size=SIZE, scrollback=1000):
    return Program(output, size, scrollback).emulator


def numbered(count):
    return b"".join(b"line %d\r\n" % number for number in range(count))
