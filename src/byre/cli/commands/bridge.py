"""Serve this machine to another, on standard input and output.

`byre host add` runs it there for you.
"""

from argparse import Namespace

HAS_JSON = False


def run(args: Namespace) -> None:
    from byre.local.bridge import serve

    serve()
