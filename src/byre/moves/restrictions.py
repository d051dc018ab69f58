"""A session's arguments and mode after a move. It is never less restricted than it was. No I/O."""

from msgspec import structs

from byre.agents.adapter import Adapter
from byre.agents.arguments import Arguments
from byre.agents.catalog import Agent
from byre.agents.defined import DefinedAgent
from byre.agents.rights import rights_in
from byre.model.errors import ByreError
from byre.model.records import LaunchSpec


def _deciding(adapter: Adapter) -> str:
    """The options that say when it asks."""
    options = f"{adapter.options.mode} {adapter.options.unasked} {adapter.confined.unless}".split()
    return " ".join(set(options) - set(adapter.options.limiting.split()))


def asks(spec: LaunchSpec, agent: Agent) -> bool:
    """Also if byre cannot tell."""
    rights, adapter = rights_in(spec, agent), agent.adapter
    if isinstance(adapter, DefinedAgent) and not (adapter.asking_mode or spec.sandbox):
        return not (rights.parsed.has(adapter.options.unasked) or rights.mode in adapter.unasked_modes)
    return not rights.unasked


def own_args(spec: LaunchSpec, agent: Agent) -> list[str]:
    """Without those that config.toml gave its agent, unless they say what it may do."""
    adapter = agent.adapter
    configured = adapter.lasting_args(adapter.args)
    if spec.args[: len(configured)] != configured:
        return spec.args
    kept = adapter.options.parse(configured).only(f"{_deciding(adapter)} {adapter.options.limiting}")
    return [*kept.words, *spec.args[len(configured) :]]


def for_same_kind(spec: LaunchSpec, new: Agent, *, must_ask: bool) -> LaunchSpec:
    """`spec` has only its `own_args`. The mode is spelled out, since another account may default to a wider one."""
    adapter, mode = new.adapter, spec.permission_mode
    own = adapter.options.parse(spec.args)
    configured = adapter.options.parse(adapter.lasting_args(adapter.args)).without(_deciding(adapter))
    args = Arguments((*(item for item in configured.items if item not in own.items), *own.items))
    if must_ask and not own.has(_deciding(adapter)):
        args = adapter.in_mode(args, mode or adapter.asking_mode)
    return _checked(structs.replace(spec, args=args.words), new, must_ask)


def for_other_kind(spec: LaunchSpec, old: Agent, new: Agent) -> LaunchSpec:
    adapter, must_ask = new.adapter, asks(spec, old)
    if limits := old.adapter.options.parse(spec.args).only(old.adapter.options.limiting).items:
        raise _refusal(f"{new.name} has nothing like its {limits[0].option}")
    args = adapter.options.parse(adapter.lasting_args(adapter.args))
    if must_ask and not adapter.asking_mode:
        raise _refusal(f"{new.name} cannot be made to ask before it acts")
    if must_ask:
        args = adapter.in_mode(args.without(_deciding(adapter)), adapter.asking_mode)
    return _checked(structs.replace(spec, args=args.words, permission_mode=None), new, must_ask)


def from_a_host(spec: LaunchSpec, agent: Agent) -> tuple[LaunchSpec, list[str]]:
    """With only what can give it no rights here, and the options that were left out."""
    adapter, mode = agent.adapter, spec.permission_mode
    given = adapter.options.parse(spec.args)
    harmless = given.only(f"{adapter.options.harmless} {adapter.options.limiting}").items
    kept = Arguments(tuple(item for item in harmless if not any(value.startswith("-") for value in item.values)))
    if mode and (mode.startswith("-") or (not spec.sandbox and adapter.runs_unasked(kept, mode))):
        mode = None
    model = None if (spec.model or "").startswith("-") else spec.model
    dropped = [item.option or item.words[0] for item in given.items if item not in kept.items]
    return structs.replace(spec, args=kept.words, permission_mode=mode, model=model), dropped


def _checked(spec: LaunchSpec, new: Agent, must_ask: bool) -> LaunchSpec:
    if must_ask and not asks(spec, new):
        raise _refusal(f"{new.name} would run commands without asking")
    return spec


def _refusal(why: str) -> ByreError:
    return ByreError(
        "forbidden", f"a session that moves is never less restricted, and {why}. Choose another, or start a new session"
    )
