"""The dashboard that bare `byre` opens."""
