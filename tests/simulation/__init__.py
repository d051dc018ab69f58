"""The core in memory, with virtual time, for testing orderings that real agents would seldom produce."""
