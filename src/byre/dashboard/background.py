"""Work that must not hold up the keys."""

from typing import Any

from textual.dom import DOMNode


def background(owner: DOMNode, work: Any, *, replacing: str = "") -> None:
    """Runs an async function until its owner ends, or until the next is started `replacing` the same.

    Not a coroutine, which would warn if it were replaced before it had begun. Textual's own type rejects the function.
    """
    owner.run_worker(work, group=replacing or "default", exclusive=bool(replacing))
