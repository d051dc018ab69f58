"""Notifications: deciding when to send one, and delivering it."""
