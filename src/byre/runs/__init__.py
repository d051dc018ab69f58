"""The processes that serve sessions: in a terminal, headless, or observed."""
