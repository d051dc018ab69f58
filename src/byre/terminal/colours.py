"""The colours of the driver's terminal, with which byre answers a program's colour queries."""

from msgspec import Struct

Rgb = tuple[int, int, int]


class Colours(Struct, frozen=True, omit_defaults=True):
    """What is known of a terminal's colours. If nothing is known, it counts as dark."""

    foreground: Rgb | None = None
    background: Rgb | None = None
    palette: dict[int, Rgb] = {}

    @property
    def dark(self) -> bool:
        if self.background is None:
            return self.foreground is None or _is_light(self.foreground)
        return not _is_light(self.background)

    def defaults(self) -> tuple[Rgb, Rgb]:
        """Foreground and background, with a missing one chosen to contrast with the other."""
        foreground, background = ((229, 229, 229), (0, 0, 0)) if self.dark else ((0, 0, 0), (255, 255, 255))
        return self.foreground or foreground, self.background or background


def _is_light(colour: Rgb) -> bool:
    red, green, blue = colour
    return 0.299 * red + 0.587 * green + 0.114 * blue > 127.5
