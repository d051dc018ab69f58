"""Serve this machine to another, on standard input and output.

`byre host add` runs it there for you.
"""

from argparse import ArgumentParser, Namespace

PRINTS = False


def declare(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    from byre.local.bridge import serve

    serve()
