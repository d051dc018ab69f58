"""Fuzz targets for byre's own parsers. docs/fuzzing.md says how to run them."""
