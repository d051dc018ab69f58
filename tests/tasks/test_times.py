from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from byre.model.errors import ByreError
from byre.tasks.times import moment, next_time

ZONE = "Europe/Berlin"


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(ZONE)).timestamp()


NOW = at("2027-03-27 22:30")  # The clocks go forward that night.


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("23:00", "2027-03-27 23:00"),
        ("9am", "2027-03-28 09:00"),
        ("Tomorrow 23:15", "2027-03-28 23:15"),
        ("monday 8:00", "2027-03-29 08:00"),
        ("2027-04-01", "2027-04-01 00:00"),
        ("2027-03-27T22:00:00+00:00", "2027-03-27 23:00"),
        ("in 90m", "2027-03-28 00:00"),
    ],
)
def test_a_time_is_read_in_the_users_zone(text, meant):
    assert moment(text, NOW, ZONE) == at(meant)


@pytest.mark.parametrize(
    "text", ["2027-03-27 22:00", "2020-01-01", "", "soon", "7", "25:00", "in 0s", "9" * 99 + ":00"]
)
def test_the_past_and_nonsense_are_refused(text):
    with pytest.raises(ByreError, match=r"in the past|is no time"):
        moment(text, NOW, ZONE)


def test_a_schedule_has_one_next_time_however_many_were_missed():
    assert next_time("0 9 * * 1-5", NOW, ZONE, at("2027-01-04 09:00")) == at("2027-03-29 09:00")
    assert next_time("30 2 * * *", NOW, ZONE) == at("2027-03-28 03:00")
    assert next_time("1h", NOW, ZONE, at("2027-03-01 10:45")) == at("2027-03-27 22:45")
    for text in ("often", "0s", "61 * * * *", "0 0 31 2 *", ""):
        with pytest.raises(ByreError, match="is no schedule"):
            next_time(text, NOW, ZONE)
