"""The data types, and the rules as pure functions. No I/O."""
