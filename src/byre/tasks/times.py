"""When a task starts: `at` and `every`, in the time zone of whoever added it."""

import re
from datetime import datetime, timedelta, tzinfo

from cronsim import CronSim, CronSimError
from dateutil import parser, tz

from byre.model.durations import seconds_in
from byre.model.errors import ByreError

_NAMED = {"hourly": "1h", "daily": "0 0 * * *", "weekly": "0 0 * * 1"}
_LENGTH = re.compile(r"[\d.]+[smhdw]")
_SHORTEST = 1.0
FURTHEST = 10 * 366 * 86400.0


def _zone(name: str | None) -> tzinfo:
    return (tz.gettz(name) if name else None) or tz.tzlocal()


def _in_reach(text: str, at: float, now: float) -> float:
    if at > now + FURTHEST:
        raise ByreError("invalid", f"{text!r} is over ten years away")
    return at


def moment(text: str, now: float, zone: str | None) -> float:
    """A time of day alone means the next such time."""
    words, today = text.strip().lower(), datetime.fromtimestamp(now, _zone(zone))
    if _LENGTH.fullmatch(length := words.removeprefix("in ").removeprefix("+")) and seconds_in(length) > 0:
        return _in_reach(text, now + seconds_in(length), now)
    midnight = today.replace(hour=0, minute=0, second=0, microsecond=0)
    first_day = midnight + timedelta(days=words.startswith("tomorrow"))
    try:
        if words.isdecimal() or not words:  # It could be an hour, a day or a year.
            raise ValueError
        rest = words.removeprefix("tomorrow").upper() or "00:00"
        found, next_day = (parser.parse(rest, default=first_day + timedelta(days=days)) for days in (0, 1))
        is_time_of_day = next_day - found == timedelta(days=1)
        at = (next_day if is_time_of_day and found.timestamp() <= now else found).timestamp()
    except (ValueError, ArithmeticError):
        examples = '"02:00", "tomorrow 9am", "2027-01-31 09:00" or "in 2h"'
        raise ByreError("invalid", f"{text!r} is no time; write one such as {examples}") from None
    if at <= now:
        raise ByreError("invalid", f"{text!r} is in the past; it is now {today:%Y-%m-%d %H:%M}")
    return _in_reach(text, at, now)


def next_time(schedule: str, now: float, zone: str | None, last: float | None = None) -> float:
    """The first after `now`, however many were missed. An interval keeps its step with `last`."""
    words = schedule.strip().lower()
    words = _NAMED.get(words.removeprefix("@"), words)
    if _LENGTH.fullmatch(words) and (interval := seconds_in(words)) >= _SHORTEST:
        return _in_reach(schedule, now + interval - (0 if last is None else (now - last) % interval), now)
    try:
        return _in_reach(schedule, next(CronSim(words, datetime.fromtimestamp(now, _zone(zone)))).timestamp(), now)
    except (CronSimError, StopIteration):
        examples = '"6h", "daily" or cron\'s "0 2 * * 1-5"'
        raise ByreError("invalid", f"{schedule!r} is no schedule; write one such as {examples}") from None
