"""Add, list or remove other machines."""

from argparse import ArgumentParser


def declare(parser: ArgumentParser) -> None:
    pass
