"""Serve MCP on standard input and output, so that one agent can drive others.

For Claude Code: claude mcp add byre -- byre mcp
"""

from argparse import ArgumentParser, Namespace

PRINTS = False


def declare(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    from byre.mcp.server import serve

    serve()
