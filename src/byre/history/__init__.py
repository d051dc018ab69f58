"""Past conversations: their index, searching it, and taking one up."""
