"""The fault trial: `work` keeps byre busy, `faults` harms it, and `ledger` judges. Linux only."""
