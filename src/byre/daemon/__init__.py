"""Wiring and transports."""
