"""Text as a search compares it: without case, accents or punctuation."""

import unicodedata

# People type these for an apostrophe, though Unicode does not count them as punctuation.
_APOSTROPHES = "`\xb4\u02b9\u02bb\u02bc\u02bd\u02c8\uff40"


class _Folding(dict[int, str | None]):
    """A table for `str.translate`, filled in as letters turn up."""

    def __init__(self, punctuation: str) -> None:
        self._punctuation = punctuation

    def __missing__(self, code: int) -> str | None:
        letter = "'" if chr(code) in _APOSTROPHES else chr(code)
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", letter).casefold())
        self[code] = "".join(map(self._plain, parts)) or None
        return self[code]

    def _plain(self, letter: str) -> str:
        kind = unicodedata.category(letter)
        if unicodedata.combining(letter) or kind == "Cf":
            return ""
        return self._punctuation if kind.startswith("P") else letter


_CLOSED_UP, _SPACED_OUT = _Folding(""), _Folding(" ")


def searchable(text: str) -> str:
    return text.translate(_CLOSED_UP)


def spellings(word: str) -> set[str]:
    """What a searched word may look like in `searchable` text: `a-ha` is `aha` or `a ha`."""
    return {" ".join(word.translate(each).split()) for each in (_CLOSED_UP, _SPACED_OUT)} - {""}
