"""The terminal programs in which byre opens tabs. Nothing outside this package knows one by name."""
