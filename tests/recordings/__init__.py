"""Recordings of the real agents with their true states, and the means to make them again: scripts/record."""
