"""What `byre integrate` adds to an agent's own configuration."""

from collections.abc import Mapping, Sequence

from msgspec import Struct


class Callback(Struct, frozen=True):
    """How an integrated agent reaches byre, which need not be on its PATH."""

    byre: Sequence[str]  # The command line.
    register: Sequence[str]  # Takes `enter` or `withdraw`, and then the agent's pid. See local/register.py.
    env: Mapping[str, str]  # What `byre` needs to find its home, unless the agent's environment says otherwise.


class Edit(Struct, frozen=True):
    content: bytes | None  # None: there is to be no file.
    details: Sequence[str] = ()  # What it adds (+) and removes (-). Never the user's own settings: they hold keys.


class Integration:
    """Changes one file. Its methods raise ValueError, saying why, for content that must be left alone."""

    file: str  # Under the agent's store.
    takes_effect: str

    def add(self, content: bytes | None, callback: Callback) -> Edit:
        """`content` itself, if that is up to date."""
        raise NotImplementedError

    def remove(self, content: bytes | None) -> Edit:
        raise NotImplementedError
