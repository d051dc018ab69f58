"""Serve MCP on standard input and output, so that one agent can drive others.

For Claude Code: claude mcp add byre -- byre mcp
"""

from argparse import Namespace

HAS_JSON = False


def run(args: Namespace) -> None:
    from byre.mcp.server import serve

    serve()
