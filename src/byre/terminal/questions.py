"""What byre asks a viewer's terminal. Imports nothing, so that the attach client starts quickly."""

# Foreground, background and the sixteen basic colours. Every terminal answers the last query, so that marks the end.
ASK_COLOURS = (
    b"\x1b]10;?\x1b\\\x1b]11;?\x1b\\" + b"".join(b"\x1b]4;%d;?\x1b\\" % index for index in range(16)) + b"\x1b[c"
)
