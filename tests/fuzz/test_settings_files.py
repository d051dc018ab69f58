"""config.toml, .byre.toml and screen rules have one reader. These are files as people paste and save them."""

import pytest

from byre.config.toml_file import read_toml
from byre.model.errors import ByreError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('# mine\r\nprefix =\u00a0"C-a"\r\n', r"line 2, column 9\); that is a no-break space"),
        ("prefix = “C-a”", "left double quotation mark"),
        ("prefix = C-a", r"line 1, column 10\)$"),
        ("copy = " + "[" * 5000, "nested too deeply"),
        ("scrollback = " + "9" * 5000, "digits"),
    ],
    ids=["no-break space", "curly quotes", "no quotes", "deep", "long number"],
)
def test_a_file_that_is_no_toml_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "config.toml").write_bytes(text.encode())
    with pytest.raises(ByreError, match=cause):
        read_toml(path)
