"""Serve this machine to another, on standard input and output."""

from argparse import ArgumentParser


def declare(parser: ArgumentParser) -> None:
    pass
