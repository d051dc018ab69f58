"""pyghostty's library and declarations, without its import.

Importing pyghostty parses 80 KB of C, which would be half of the daemon's start. cffi can write the outcome as
Python, and that is kept beside this module's own bytecode.
"""

import marshal
import os
from contextlib import redirect_stdout, suppress
from importlib.util import cache_from_source, find_spec
from io import StringIO
from typing import Any

import _cffi_backend

from byre.system.paths import replace_file


def _compile() -> bytes:
    import pyghostty
    from pyghostty._ffi import _libpath

    source = StringIO()
    pyghostty.ffi.set_source("ghostty", None)
    with redirect_stdout(StringIO()):
        pyghostty.ffi.emit_python_code(source)
    source.write(f"\npath, version = {_libpath()!r}, {pyghostty.__version__!r}\n")
    return marshal.dumps(compile(source.getvalue(), "<ghostty>", "exec"))


def _run(code: bytes) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(marshal.loads(code), names)
    return names | {"lib": names["ffi"].dlopen(names["path"])}


def _load() -> dict[str, Any]:
    package = find_spec("pyghostty")
    assert package and package.origin
    installed = os.stat(package.origin)
    key = f"{package.origin} {installed.st_ino} {installed.st_mtime_ns} {_cffi_backend.__version__}\n".encode()
    cache = cache_from_source(__file__, optimization="ghostty")
    with suppress(OSError, ValueError, EOFError), open(cache, "rb") as file:
        if file.readline() == key:
            return _run(file.read())
    code = _compile()
    with suppress(OSError):  # In an installation that is read-only, each start does this work again.
        os.makedirs(os.path.dirname(cache), exist_ok=True)
        replace_file(cache, key + code)
    return _run(code)


_names = _load()
ffi: Any = _names["ffi"]
lib: Any = _names["lib"]
LIBRARY = f"pyghostty {_names['version']}"


def check(result: int, call: str) -> None:
    if result:
        raise RuntimeError(f"libghostty-vt: {call} failed with {result}")


def sized(kind: str) -> Any:
    """A new struct of those that start with their own size, as do the structs inside them."""
    pointer = ffi.new(f"{kind}*")
    inside = [pointer[0]]
    for struct in inside:
        for name, field in ffi.typeof(struct).fields:
            if name == "size":
                struct.size = ffi.sizeof(struct)
            elif field.type.kind == "struct":
                inside.append(getattr(struct, name))
    return pointer
