"""Every target, by name."""

from fuzz import agents, dialogs, git, hosts, keeper, keys, output, strangers, tasks

_PARTS = (keeper, output, keys, agents, dialogs, hosts, git, tasks, strangers)
TARGETS = {name: target for part in _PARTS for name, target in part.TARGETS.items()}
