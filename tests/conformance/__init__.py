"""One suite for every built-in agent, from which the table in docs/agents.md is made."""
