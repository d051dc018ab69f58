"""byre as the agent's terminal: the emulator, what is cut from the stream, repaints and keys."""
