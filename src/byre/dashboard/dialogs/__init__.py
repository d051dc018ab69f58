"""What the dashboard asks. Imported on first use, since text fields would slow its start."""
