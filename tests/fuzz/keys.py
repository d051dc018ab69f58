"""What an attached terminal sends."""

from byre.terminal.attach_keys import AttachKeys, Command
from fuzz.target import Target, chance_of, made_by, pieces, splicing

_WORDS = """\x1b[200~ \x1b[201~ \x1b[I \x1b[O \x1bOA \x1b[A \x1b[M#!! \x1b[<35;1;2M \x1b[<0;1;2m \x1b[?62;4c \x1b
    \x1b]11;rgb:ffff/0/80\x07 \x1b]4;1;rgb:1/2/3\x1b\\ \x1b]10;x\x07 \x01 \0 d d ? x text 猫"""


def _key(chance):
    code, held = chance.choice([92, 92, 97, 100, 32, 47, 1092, 57442, 10**9]), chance.choice([1, 2, 3, 5, 5, 69])
    spelt = [f"\x1b[{code};{held}u", f"\x1b[{code}::92;{held}:{chance.randint(1, 3)}u", f"\x1b[27;{held};{code}~"]
    return chance.choice([*_WORDS.replace("\n", "").split(" "), *spelt * 3, *"\x1c" * 4]).encode()


def _read(prefix, parts):
    """Each byte for the program and each command, in order, and the colours that were learnt."""
    keys, found = AttachKeys(prefix, "d?"), []
    for item in [*(item for part in parts for item in keys.feed(part)), *keys.flush()]:
        found += [item] if isinstance(item, Command) else item.data
    assert not keys.is_waiting
    return found, keys.colours


def check(data):
    for prefix in "\\a ":
        found, _ = whole = _read(prefix, [data])
        assert _read(prefix, pieces(data, chance_of(data))) == whole
        rest = iter(data)
        assert all(byte in rest for byte in found if not isinstance(byte, Command)), "a key was made up"
    text = data.replace(b"\x1b", b"")
    paste = b"\x1b[200~" + data.replace(b"\x1b[201~", b" ") + b"\x1b[201~"
    for unchanged in (paste, text.replace(b"\x1c", b"")):
        assert _read("\\", pieces(unchanged, chance_of(data)))[0] == list(unchanged)


TARGETS = {"keys": Target(check, lambda: made_by(_key, 15), ("terminal/attach_keys.py",), splicing(_key), 300)}
