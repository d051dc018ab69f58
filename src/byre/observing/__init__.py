"""Agents that run in other terminals: finding, watching and adopting them."""
