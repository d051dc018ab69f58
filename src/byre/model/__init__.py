"""The words of byre as types, and its rules as pure functions. No I/O."""
