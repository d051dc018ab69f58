"""Kilo Code, a fork of opencode: the same database and command line, under names of its own."""

from byre.agents.opencode.adapter import Opencode


class Kilo(Opencode, frozen=True):
    pass
