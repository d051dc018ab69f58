"""Moving a session to another account, agent or machine."""
