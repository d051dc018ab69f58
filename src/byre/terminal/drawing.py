"""Work on a screen that can be put down between its steps: a large one takes up to a second.

The emulator must not be fed or resized from the first step to the last.
"""

from collections.abc import Generator
from typing import TypeVar

Result = TypeVar("Result")
Drawing = Generator[None, None, Result]


def at_once(drawing: Drawing[Result]) -> Result:
    try:
        while True:
            next(drawing)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
