"""An error's cause suits the page and the dashboard too, so what only a command line can do stays in its way out."""

import ast
import re
from pathlib import Path

import msgspec

import byre
from byre.daemon.hosts.naming import refusal
from byre.daemon.hosts.protocol import Refusal
from byre.model.errors import EXIT_STATUS, ByreError, no_such

SOURCE = Path(byre.__file__).parent
# Their errors reach only the command line.
COMMAND_LINE = (
    *("cli/", "local/", "panes/", "notify/channels.py", "daemon/handlers/notify.py"),
    *("daemon/web/address.py", "daemon/web/port.py", "daemon/web/devices.py"),
)
# A cause may name a command for which no other front end has a counterpart.
NO_COUNTERPART = "bridge|daemon|device|doctor|host|integrate|restore|web|workspace repoint"
OTHER_COMMANDS = rf"`(?!byre )[^`]*`|`byre ({NO_COUNTERPART})\b[^`]*`"
FOR_THE_COMMAND_LINE = re.compile(r"(?<![\w}-])--?[A-Za-z][\w-]*|`byre \S+|\{[\w.]+\.id\}")


def texts(node, scope):
    """The literal text in an expression, and in the local variables that it uses."""
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(parts):
            yield "".join(part.value if isinstance(part, ast.Constant) else ast.unparse(part) for part in parts)
            for part in parts:
                if isinstance(part, ast.FormattedValue):
                    yield from texts(part.value, scope)
        case ast.Name(name):
            for value in scope.get(name, ()):
                yield from texts(value, {key: values for key, values in scope.items() if key != name})
        case ast.BinOp() | ast.BoolOp() | ast.IfExp():
            for child in ast.iter_child_nodes(node):
                yield from texts(child, scope)


def causes(function):
    scope, caught = {}, set()
    for node in ast.walk(function):
        if isinstance(node, ast.Assign):
            scope.setdefault(ast.unparse(node.targets[0]), []).append(node.value)
        elif isinstance(node, ast.ExceptHandler) and node.name and "ByreError" in ast.unparse(node.type):
            caught |= {id(inner) for inner in ast.walk(node)}
    for call in (node for node in ast.walk(function) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func).rpartition(".")[2]
        if name in ("reworded", "not_merged"):
            place = 0
        elif call.args and isinstance(call.args[0], ast.Constant) and call.args[0].value in EXIT_STATUS:
            place = 1  # ByreError, its subclasses, and whatever else takes a code and a cause.
        elif name == "ByreError":
            place = 1
        else:
            continue
        for text in (text for cause in call.args[place : place + 1] for text in texts(cause, scope)):
            # The whole of another error would bring its way out along.
            yield call.lineno, text.replace("{error}", " --its-way-out") if id(call) in caught else text


def slips(source):
    functions = [
        node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    return {
        (line, found[0])
        for function in functions
        for line, text in causes(function)
        if (found := FOR_THE_COMMAND_LINE.search(re.sub(OTHER_COMMANDS, "", text)))
    }


def test_no_cause_names_an_option_a_command_or_an_id():
    files = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
    assert [
        f"{name}:{line} {slip}"
        for name, path in files.items()
        if not name.startswith(COMMAND_LINE) and "Error" in (source := path.read_text())
        for line, slip in slips(source)
    ] == []


def test_the_scan_sees_each_kind_of_slip():
    source = """def refuse(session):
        hint = "use -C" if session else ""
        raise ByreError("invalid", f"no folder; {hint}")
        raise not_merged(f"{session.id} is busy")
        raise WorkGone("missing", "gone; `byre resume` brings it back")
        raise ByreError("invalid", "no folder", "use -C")
        try: pass
        except ByreError as error: raise ByreError(error.code, f"nothing was done: {error}")
    """
    assert sorted(line for line, _ in slips(source)) == [3, 4, 5, 8]


def test_the_cause_and_the_way_out_cross_a_link_apart():
    error = ByreError("conflict", "it is closed", "`byre resume 0123abcd` starts it")
    sent = msgspec.json.encode(Refusal(**error.to_json()))
    arrived = refusal("box", msgspec.json.decode(sent, type=Refusal))
    assert arrived.cause == "on box: it is closed"
    assert arrived.message == "on box: it is closed; `byre resume box/0123abcd` starts it"


def test_an_unknown_id_is_named_only_to_the_command_line():
    error = no_such("session", "0123abcd", "ls")
    assert "0123abcd" in error.message
    assert "0123abcd" not in error.cause
    assert "'api'" in no_such("session", "api", "ls").cause
