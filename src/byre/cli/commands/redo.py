"""Reverse the last undo."""

from argparse import Namespace

from byre.cli import undoing

declare = undoing.declare


def run(args: Namespace) -> int:
    return undoing.perform(args, "sessions.redo")
