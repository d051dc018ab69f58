"""Text that is safe to print on a terminal. It imports nothing at its start, to keep the command line fast."""


def printable(text: str) -> str:
    """Escapes control and bidirectional characters, so that an agent's text cannot control the terminal or hide."""
    shown = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code not in (9, 10)}
    shown |= {code: f"\\u{code:04x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}
    return text.replace("\r\n", "\n").translate(shown)


def plain_output(text: str) -> str:
    """What a command has printed, without its colours and cursor movements."""
    import re

    return printable(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", re.sub(r"\r\n?", "\n", text)))
