"""The terminal programs in which byre opens tabs and observes panes. Nothing outside this package knows one by name."""
