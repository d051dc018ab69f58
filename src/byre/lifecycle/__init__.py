"""Starting runs, putting sessions to sleep, and bringing them back."""
