"""Worktrees, diffs and merges, through the user's own git."""
