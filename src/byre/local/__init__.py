"""What runs without a daemon."""
