"""Putting a terminal back in order. Imports nothing, so that the attach client starts quickly."""

_CLEAR_KEYBOARD = b"\x1b[<8u\x1b[=0u"

# Harmless in any state, but moves the cursor. Each screen has its own kitty keyboard stack.
PRIMARY_SCREEN = _CLEAR_KEYBOARD + b"\x1b[?1049l" + _CLEAR_KEYBOARD
NO_MARGINS = b"\x1b[?6l\x1b[r"

# Harmless in any state, and leaves the cursor where it is.
DEFAULT_MODES = (
    b"\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1005l\x1b[?1006l\x1b[?1015l"  # Mouse.
    b"\x1b[?1004l\x1b[?2004l\x1b[?1l\x1b>\x1b[>4m"  # Focus, paste, cursor keys, keypad, modifyOtherKeys.
    b"\x1b[4l\x1b[20l\x1b[?5l\x1b[?7h\x1b[?45l"  # Insert, new line, reverse video, wrapping.
    b'\x1b[0m\x1b[0"q\x1b(B\x1b)B\x1b*B\x1b+B\x0f\x1b]8;;\x1b\\'  # Pen, protection, character sets, link.
    b"\x1b[0 q\x1b[?25h\x1b[?2026l"  # The cursor's shape and visibility, an open frame.
)

# For when the emulator's state is unknown. The cursor is saved first, so that leaving the alternate screen
# restores something sensible on the primary one too. CAN ends a sequence that was cut short. Colours stay:
# the user's own shell may have set them.
RESET_MODES = b"\x18\x1b7" + PRIMARY_SCREEN + b"\x1b7" + NO_MARGINS + b"\x1b8" + DEFAULT_MODES
RESET = RESET_MODES + b"\r\n\x1b[J"
