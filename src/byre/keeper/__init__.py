"""The process that holds one run, and its wire format. Standard library only."""
