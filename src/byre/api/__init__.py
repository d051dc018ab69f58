"""The table of operations: declarations only."""
