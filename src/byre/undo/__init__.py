"""Checkpoints of each turn's files, and taking turns back."""
