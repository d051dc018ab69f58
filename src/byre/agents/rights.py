"""What an agent may do without asking a person, and whether one that it starts could do more."""

from collections.abc import Sequence

from msgspec import Struct

from byre.agents.arguments import Arguments
from byre.agents.catalog import Agent
from byre.model.records import LaunchSpec


class Rights(Struct, frozen=True):
    agent: Agent
    args: Sequence[str]
    mode: str | None = None  # The one that it last said it was in.

    @property
    def parsed(self) -> Arguments:
        return self.agent.adapter.options.parse(self.args)

    @property
    def unasked(self) -> bool:
        """It runs any command without asking, so nothing that it starts can do more."""
        return self.agent.adapter.runs_unasked(self.parsed, self.mode)


def rights_in(spec: LaunchSpec, agent: Agent) -> Rights:
    return Rights(agent, agent.adapter.confined_args(spec.args) if spec.sandbox else spec.args, spec.permission_mode)


def excess(parent: Rights, child: Agent, args: Sequence[str]) -> str | None:
    """How the child could do more than its parent, even once `confine` has been applied."""
    adapter, is_same = child.adapter, child.adapter.name == parent.agent.adapter.name
    if not (is_same or adapter.asking_mode):
        return f"{child.name} can run commands without asking"
    if child.name not in (parent.agent.name, adapter.name) and (child.adapter.command or child.adapter.env):
        return f"{child.name} has a command or variables of its own"
    if adapter.is_one_off(args):
        return "those arguments start no conversation"
    shared, harmless = parent.parsed.options().items if is_same else (), adapter.options.harmless.split()
    for item in adapter.options.parse([*child.adapter.args, *args]).items:
        if item not in shared and item.option not in harmless:
            return f"{item.option or 'a word that is no option'} could give it more rights"
    return None


def confine(parent: Rights, child: Agent, args: Sequence[str]) -> list[str]:
    """The child's arguments, with its parent's limits and mode, or else a mode in which it asks."""
    adapter = child.adapter
    own, mode = adapter.options.parse(args), adapter.asking_mode
    if adapter.name == parent.agent.adapter.name:
        limits = [item for item in parent.parsed.only(adapter.options.limiting).items if item not in own.items]
        own, mode = Arguments((*own.items, *limits)), parent.mode or mode
    return adapter.in_mode(own, mode).words
