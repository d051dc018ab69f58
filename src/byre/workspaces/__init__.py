"""The folders that sessions work in: worktrees, their set-up, their changes, and merging."""
