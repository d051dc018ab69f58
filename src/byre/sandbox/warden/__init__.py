"""The process that stands outside each sandbox, and is its only way to the network, the keeper and the daemon.

It uses the standard library alone and imports all of that at its start, so it outlives daemons and upgrades.
"""
