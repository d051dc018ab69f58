"""byre keeps coding agents running. Programs start at `byre.client`."""

__version__ = "0.2.0"
