"""Attaching a client's terminal to a session."""
