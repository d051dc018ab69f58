"""What people write about tasks: Markdown lists, times and schedules."""

from contextlib import suppress

from byre.cli.markdown_list import open_items
from byre.model.errors import ByreError
from byre.tasks import times
from fuzz.target import Target, splicing

_NOW = 1_800_000_000.0
_MARKS = ["- ", "* ", "1. ", "- [ ] ", "- [x] ", "\n", "\r\n", "  ", "\t", "```", "<!--", "-->", "# ", "---\n", "a"]
_WORDS = [
    "tomorrow",
    "in ",
    "9am",
    "02:00",
    "2027-01-31",
    "6h",
    "1.5d",
    "*",
    "*/5",
    "1-5",
    "L",
    " ",
    "9" * 20,
    "+01:00",
]


def check_list(data):
    text = data.decode(errors="replace")
    for item in open_items(text):
        assert item == item.strip() and item.split()[0] in text


def check_times(data):
    for read in (times.moment, times.next_time):
        with suppress(ByreError):
            assert _NOW < read(data.decode(errors="replace"), _NOW, "Europe/Berlin") <= _NOW + times.FURTHEST


def _target(check, seeds, file, words):
    return Target(check, lambda: seeds, (file,), splicing(lambda chance: chance.choice(words).encode()), 200)


TARGETS = {
    "task-list": _target(check_list, [b"# Jobs\n- [ ] a\n  b\n- [x] c\n\n1. d\n"], "cli/markdown_list.py", _MARKS),
    "task-times": _target(
        check_times, [b"tomorrow 9am", b"0 2 * * 1-5", b"9" * 30 + b"d", b"9999-12-31"], "tasks/times.py", _WORDS
    ),
}
