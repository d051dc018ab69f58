"""Fuzz targets for byre's own parsers. docs/testing.md says how to run them."""
