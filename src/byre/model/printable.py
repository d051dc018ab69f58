"""Text that is safe to put on a terminal. Imports nothing, so that the command line can afford it."""


def printable(text: str) -> str:
    """Agents' words must not steer the user's terminal, nor hide part of themselves."""
    shown = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code not in (9, 10)}
    shown |= {code: f"\\u{code:04x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}
    return text.replace("\r\n", "\n").translate(shown)
