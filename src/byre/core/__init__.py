"""Sessions, the registry that finds them, and the signals and events that tell of their changes."""
