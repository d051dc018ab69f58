"""Tasks: prompts that are done unattended, each attempt by a session in a worktree."""
