"""The use cases, as they run inside the daemon."""
