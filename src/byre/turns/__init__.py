"""Messages to agents, the requests that they raise, and the conversation."""
