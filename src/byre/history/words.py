"""What counts as a word: in the index, in a query, and in the snippet that shows a match. No I/O."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from byre.model.names import one_line

# Scripts written without spaces, and Korean, whose endings join the word: Thai and Lao, kana, Han and Hangul.
_UNSPACED = (
    "\u0e00-\u0eff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
_RUN = re.compile(f"[{_UNSPACED}]+")
_LETTERS = re.compile(f"[^\\W_{_UNSPACED}]{{2}}")
_TOKEN = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_RUN_END = "\ue000"  # A token that nobody types, so that a word is not found across a comma or a space.
_SHORTEST_PREFIX = 4  # A shorter prefix matches so many words that the search is slow and finds everything.
_FOLDABLE = re.compile("[\u00c0-\u024f\u1e00-\u1eff\uff01-\uff5e]")
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")

_PASSAGE = 16_000
_OVERLAP = 200
_SNIPPET = 160
_LEAD = 40
_CANDIDATES = 12  # How many occurrences of each term are considered for the snippet.


def indexed(text: str) -> str:
    """The tokenizer's input. In unspaced scripts each character is a token, so a word is matched as a phrase."""
    if text.isascii():
        return text
    return _RUN.sub(lambda run: f" {' '.join(run[0])} {_RUN_END} ", unicodedata.normalize("NFKC", text))


def passages(text: str) -> Iterator[str]:
    """Pieces that overlap, so that a phrase at a cut is whole in one of them."""
    start = 0
    while len(text) - start > _PASSAGE:
        end = _cut(text, start + _PASSAGE)
        yield text[start:end]
        start = _cut(text, end - _OVERLAP)
    if text:
        yield text[start:]


def _cut(text: str, near: int) -> int:
    return max(text.rfind(space, near - _OVERLAP, near) for space in " \n") + 1 or near


class Term(Struct, frozen=True):
    phrase: str  # For FTS5: quoted, so nothing in it is an operator.
    pattern: re.Pattern[str]
    prefix: bool

    def spans(self, folded: str) -> Iterator[tuple[int, int]]:
        # Word boundaries are checked separately: in the pattern they would disable `re`'s fast prefix scan.
        for start, end in (hit.span() for hit in self.pattern.finditer(folded)):
            if not _is_inside_word(folded, start) and (self.prefix or not _is_inside_word(folded, end)):
                yield start, end

    def is_in(self, text: str) -> bool:
        return any(self.spans(_folded(text)))


def _is_inside_word(text: str, position: int) -> bool:
    return position > 0 and _LETTERS.match(text, position - 1) is not None


def terms(words: str) -> list[Term]:
    """Each word, or phrase in double quotes. Punctuation separates tokens, so `a.b` is the phrase "a b"."""
    found = []
    words = _UNPRINTABLE.sub(" ", words.encode(errors="replace").decode())
    for phrase, word in re.findall(r'"([^"]*)"|([^ ]+)', unicodedata.normalize("NFKC", words)):
        if not (tokens := _TOKEN.findall(_folded(phrase or word))):
            continue
        prefix = bool(word) and len(tokens[-1]) >= _SHORTEST_PREFIX
        spelled = indexed(phrase or word).replace('"', " ")
        if _RUN.match(tokens[-1]):
            spelled = spelled.rpartition(_RUN_END)[0]
        pattern = re.compile(r"[\W_]*".join(map(re.escape, tokens)))
        found.append(Term(f'"{spelled}"', pattern, prefix))
    return list(dict.fromkeys(found))


def snippet(passage: str, terms: Sequence[Term]) -> tuple[str, list[tuple[int, int]]]:
    """The line that shows most of the terms, and where they are in it."""
    text = unicodedata.normalize("NFC", passage)
    first, last = _best_hit(_folded(text), terms)
    start = max(0, first - _LEAD)
    if start and (gap := _UNPRINTABLE.search(text, start, first)):
        start = gap.end()
    stop = max(start + _SNIPPET, min(last, start + 2 * _SNIPPET))
    line = ("…" if start else "") + one_line(text[start:stop], stop - start) + ("…" if stop < len(text) else "")
    ranges: list[tuple[int, int]] = []
    for begin, end in sorted(span for term in terms for span in term.spans(_folded(line))):
        if ranges and begin <= ranges[-1][1]:
            ranges[-1] = ranges[-1][0], max(end, ranges[-1][1])
        else:
            ranges.append((begin, end))
    return line, ranges


def _best_hit(folded: str, terms: Sequence[Term]) -> tuple[int, int]:
    """The first hit that is closely followed by most of the other terms."""
    most = _CANDIDATES if len(terms) > 1 else 1
    hits = sorted((*span, number) for number, term in enumerate(terms) for span in islice(term.spans(folded), most))

    def terms_nearby(index: int) -> int:
        reach = hits[index][0] + _SNIPPET - _LEAD
        return len({number for _, end, number in hits[index : index + _CANDIDATES] if end <= reach})

    return hits[max(range(len(hits)), key=terms_nearby)][:2] if hits else (0, 0)


def _folded(text: str) -> str:
    """Without case, width or Latin accents, and of the same length, so that positions carry over."""
    if not text.isascii():
        text = _FOLDABLE.sub(lambda found: _folded_character(found[0]), text)
    return text.lower()


@functools.cache
def _folded_character(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character)
    return parts[0] if parts[0].isascii() and all(map(unicodedata.combining, parts[1:])) else character
