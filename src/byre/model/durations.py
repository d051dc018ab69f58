"""Parses durations. It imports nothing, to keep the command line fast."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def seconds_in(text: str) -> float:
    """From 30, 90s, 5m, 24h, 7d or 2w. -1 for anything else."""
    try:
        seconds = float(text[:-1]) * _SECONDS[text[-1]] if text[-1:] in _SECONDS else float(text)
    except ValueError:
        return -1
    return seconds if 0 <= seconds <= 1e9 else -1
