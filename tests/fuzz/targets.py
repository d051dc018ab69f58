"""Every target, by name."""

from fuzz import agents, git, hosts, keeper, keys, output

TARGETS = {name: target for part in (keeper, output, keys, agents, hosts, git) for name, target in part.TARGETS.items()}
