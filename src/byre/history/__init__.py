"""Past conversations: indexing them, searching them, and resuming one as a session."""
