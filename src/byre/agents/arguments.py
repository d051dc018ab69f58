"""Reads an agent's command line just far enough to tell its options from its prompt."""

from collections.abc import Iterator, Sequence

from msgspec import Struct


class Argument(Struct, frozen=True):
    option: str | None  # None for a positional word; "--" for the separator.
    values: tuple[str, ...]
    words: tuple[str, ...]  # As they were typed.


class Arguments(Struct, frozen=True):
    """Wherever a method takes `options`, they are names with spaces between them."""

    items: tuple[Argument, ...]

    @property
    def words(self) -> list[str]:
        return [word for item in self.items for word in item.words]

    @property
    def positionals(self) -> list[str]:
        return [item.words[0] for item in self.items if item.option is None]

    @property
    def subcommand(self) -> str | None:
        """The first positional word, unless "--" marks it as text."""
        first = next((item for item in self.items if item.option in (None, "--")), None)
        return first.words[0] if first and first.option is None else None

    def has(self, options: str) -> bool:
        return bool(self.only(options).items)

    def values(self, options: str) -> list[str]:
        return [value for item in self.only(options).items for value in item.values]

    def value(self, options: str) -> str | None:
        """The last one given."""
        return next(reversed(self.values(options)), None)

    def only(self, options: str) -> "Arguments":
        return Arguments(tuple(item for item in self.items if item.option in options.split()))

    def without(self, options: str) -> "Arguments":
        return Arguments(tuple(item for item in self.items if item.option not in options.split()))

    def options(self) -> "Arguments":
        return Arguments(tuple(item for item in self.items if item.option not in (None, "--")))

    def setting(self, options: str, value: str | None) -> "Arguments":
        """With `value`, if any, given to the first of `options` in place of what the user gave to any of them."""
        if value is None:
            return self
        option = options.split()[0]
        return Arguments((Argument(option, (value,), (option, value)), *self.without(options).items))


class Grammar(Struct, frozen=True):
    """An agent's options, by what follows them. Each field holds names with spaces between them.

    Agents gain options weekly. An unknown one takes the next word unless that has a space in it, as prompts do.
    """

    switches: str = ""
    valued: str = ""
    optional: str = ""  # Take the next word unless it is an option.
    variadic: str = ""  # Take every word up to the next option.
    clusters: bool = True  # -ab is -a -b, and -mX is -m X.

    def parse(self, args: Sequence[str]) -> Arguments:
        return Arguments(tuple(self._split(list(args))))

    def _split(self, rest: list[str]) -> Iterator[Argument]:
        while rest:
            word = rest.pop(0)
            if word == "--":
                yield Argument(word, (), (word,))
                yield from (Argument(None, (), (text,)) for text in rest)
                return
            if not _is_option(word):
                yield Argument(None, (), (word,))
            elif self.clusters and word[1] != "-" and len(word) > 2:
                if word[:2] in self.switches.split() and word[2].isalpha():
                    rest[:0] = [word[:2], "-" + word[2:]]
                else:
                    yield Argument(word[:2], (word[2:].removeprefix("="),), (word,))
            elif "=" in word:
                option, _, value = word.partition("=")
                yield Argument(option, (value,), (word,))
            else:
                values = tuple(rest.pop(0) for _ in range(self._takes(word, rest)))
                yield Argument(word, values, (word, *values))

    def _takes(self, option: str, rest: list[str]) -> int:
        if not rest or option in self.switches.split():
            return 0
        if option in self.valued.split():
            return 1
        free = next((index for index, word in enumerate(rest) if _is_option(word)), len(rest))
        if option in self.variadic.split():
            return free
        return min(free, 1) if option in self.optional.split() or len(rest[0].split()) < 2 else 0


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"
