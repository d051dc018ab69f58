"""Every target, by name."""

from fuzz import agents, git, hosts, keeper, keys, output, tasks

TARGETS = {
    name: target for part in (keeper, output, keys, agents, hosts, git, tasks) for name, target in part.TARGETS.items()
}
