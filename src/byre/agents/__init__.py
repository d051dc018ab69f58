"""One folder per agent. Nothing outside this package branches on an agent's name."""
