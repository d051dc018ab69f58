"""byre's public surface, a fact a line. As a script, it adds what is new to surface.txt, and removes nothing."""

import inspect
from collections.abc import Iterator
from pathlib import Path

from msgspec import inspect as types

from byre import client
from byre.agents.definition import Definition
from byre.api.openapi import document
from byre.api.operations import OPERATIONS
from byre.api.results import Upload
from byre.cli.parser import COMMANDS, command_parser
from byre.client import calls
from byre.config.settings import Settings
from byre.model.errors import EXIT_STATUS

SNAPSHOT = Path(__file__).with_name("surface.txt")


def _commands() -> Iterator[str]:
    for name in COMMANDS:
        yield f"command {name}"
        for action in command_parser(name)._actions:
            for spelling in action.option_strings or [action.dest]:
                if action.dest != "help":
                    yield f"command {name} {spelling}"
                    yield from (f"command {name} {spelling}={choice}" for choice in action.choices or ())


def _shape(place: str, kind: types.Type, *, given: bool) -> Iterator[str]:
    """A struct is told once, under its own name, whoever holds it."""
    match kind:
        case types.Metadata():
            yield from _shape(place, kind.type, given=given)
        case types.UnionType():
            for member in kind.types:
                yield from _shape(place, member, given=given)
        case types.ListType() | types.VarTupleType():
            yield from _shape(f"{place}[]", kind.item_type, given=given)
        case types.DictType():
            yield from _shape(f"{place}.*", kind.value_type, given=given)
        case types.LiteralType():
            yield from (f"{place}={value}" for value in kind.values)
        case types.StructType():
            called = "AgentSettings" if kind.cls is Definition else kind.cls.__name__
            name = f"{'takes' if given else 'gives'} {called}"
            yield f"{place}: {called}"
            # Parameters that have grown into a subclass still take what they took.
            yield from (old for base in kind.cls.__mro__[1:] if (old := f"{place}: {base.__name__}") in promised())
            for field in kind.fields[kind.cls is Definition :]:  # Its name is that of its table.
                yield from _shape(f"{name}.{field.encode_name}", field.type, given=given)
                if given and field.required:
                    yield f"{name}.{field.encode_name} is required"
        case _:
            yield f"{place}: {type(kind).__name__.removesuffix('Type').lower()}"


def _operations() -> Iterator[str]:
    for name, operation in OPERATIONS.items():
        if not operation.public:
            continue
        # Some are only for the command line, whose JSON is their result.
        yield from _shape(f"operation {name} gives", types.type_info(operation.gives), given=False)
        if not operation.local:
            yield from _shape(f"operation {name} takes", types.type_info(operation.takes), given=True)
        if operation.tool:
            yield f"tool {operation.tool}: {name}"
    yield from _shape("route post /api/v1/uploads gives", types.type_info(Upload), given=False)
    for path, methods in document()["paths"].items():
        yield from (f"route {method} {path}" for method in methods)


def _python() -> Iterator[str]:
    yield from (f"python {name}" for name in client.__all__)
    for kind in (client.Client, client.AsyncClient):
        for name, method in vars(kind).items():
            if not name.startswith("_"):
                yield f"python {kind.__name__}.{name}"
                for place, taken in enumerate(inspect.signature(getattr(calls, name, method)).parameters.values()):
                    where = "keyword" if taken.kind == taken.KEYWORD_ONLY else place
                    yield f"python {name}({taken.name}): {where}"


def surface() -> set[str]:
    settings = _shape("config", types.type_info(Settings), given=True)
    config = {line for line in settings if not line.startswith("takes Settings.agents.")}
    config |= set(_shape("takes Settings.agents.*", types.type_info(Definition), given=True))
    return {*_commands(), *_operations(), *_python(), *config, *(f"exit {c}={s}" for c, s in EXIT_STATUS.items())}


def promised() -> set[str]:
    return set(SNAPSHOT.read_text().splitlines()) if SNAPSHOT.exists() else set()


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(promised() | surface())))
