"""What the keeper needs of `json`, `signal` and `collections`, taken from the C modules beneath them.

The modules themselves bring `re` and `enum`, which would double the time that a keeper takes to start.
"""

from _json import encode_basestring_ascii

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections import deque
else:
    import _signal as signal
    from _collections import deque

__all__ = ["as_json", "deque", "signal"]


def as_json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(name)}:{as_json(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    return "null" if value is None else str(value).lower()
