"""Text as a search compares it: without case, accents or punctuation."""

import unicodedata
from collections.abc import Callable
from functools import partial

APOSTROPHES = "'`\xb4\u02b9\u02bb\u02bc\u02bd\u02c8\u2018\u2019\u2032\uff07\uff40"
"""All that people type for one. Unicode counts only some as punctuation."""


class LetterTable(dict[int, str | None]):
    """A table for `str.translate`, filled in as letters turn up."""

    def __init__(self, change: Callable[[str], str]) -> None:
        self._change = change

    def __missing__(self, code: int) -> str | None:
        self[code] = self._change(chr(code)) or None
        return self[code]


def _folded(letter: str, punctuation: str) -> str:
    if letter in APOSTROPHES:
        return punctuation
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", letter).casefold())
    kinds = ((part, unicodedata.category(part)) for part in parts)
    return "".join(
        punctuation if kind.startswith("P") else part
        for part, kind in kinds
        if not unicodedata.combining(part) and kind != "Cf"
    )


_CLOSED_UP, _SPACED_OUT = (LetterTable(partial(_folded, punctuation=each)) for each in ("", " "))


def searchable(text: str) -> str:
    return text.translate(_CLOSED_UP)


def spellings(word: str) -> set[str]:
    """What a searched word may look like in `searchable` text: `a-ha` is `aha` or `a ha`."""
    return {" ".join(word.translate(each).split()) for each in (_CLOSED_UP, _SPACED_OUT)} - {""}
