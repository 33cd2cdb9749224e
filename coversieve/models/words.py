"""Lyrics in any script as words, and as the runs of two or three by which they are compared."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from coversieve.arrays import U32, U64
from coversieve.folding import APOSTROPHES, LetterTable, searchable
from coversieve.lyrics import Lyrics
from coversieve.models.boilerplate import sung

LEAST_WORDS = 12
"""A text with fewer different ones says nothing: most are what Whisper invents for music."""
TERM_BITS = 24
_STEM = 4
"""Letters of a word that count, since a transcript most often has its ending wrong."""
_LONG_WORD = 7
_MIXER = np.uint64(0x9E3779B97F4A7C15)

_IDEOGRAPHS = "\u3005\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
"""With Korean's syllables. Each counts as a word."""
_UNSPACED = {(0x3041, 0x30FF): 2, (0x0E01, 0x109F): 3, (0x1780, 0x17FF): 3}
"""Kana; Thai, Lao, Tibetan and Burmese; and Khmer: each with the letters that make up a word."""
_UNSPACED_LETTERS = "".join(f"{chr(first)}-{chr(last)}" for first, last in _UNSPACED)
# With no dictionary, a word ends at every second or third letter of the alphabet. So a phrase is
# cut alike wherever it stands.
_ENDINGS = "".join(chr(c) for (a, b), step in _UNSPACED.items() for c in range(a, b + 1, step))
_WORD = re.compile(
    rf"[^\s{_IDEOGRAPHS}{_UNSPACED_LETTERS}]+|[{_IDEOGRAPHS}]"
    rf"|(?:(?![{_ENDINGS}])[{_UNSPACED_LETTERS}]\s*)*+[{_ENDINGS}]?"
)
_NEEDLESS_SPACE = re.compile(rf"(?<=[{_IDEOGRAPHS}{_UNSPACED_LETTERS}]) (?=[^\x00-\u07ff])")


def _spoken(letter: str) -> str:
    if letter in APOSTROPHES:
        return "'"
    kind = unicodedata.category(letter)
    return letter if kind[0] in "LMN" else "" if kind == "Cf" else " "


_SPOKEN = LetterTable(_spoken)


class Words(NamedTuple):
    written: list[str]
    plain: list[str]
    """The same without accents or apostrophes."""
    stems: U64

    @classmethod
    def of(cls, lyrics: Lyrics | None) -> "Words":
        text = unicodedata.normalize("NFKC", sung(lyrics.text).translate(_SPOKEN)) if lyrics else ""
        written = (
            text.split() if text.isascii() else ["".join(w.split()) for w in _WORD.findall(text)]
        )
        plain = searchable("\n".join(written)).split("\n") if written else []
        if not all(plain):
            written = [word for word, kept in zip(written, plain, strict=True) if kept]
            plain = list(filter(None, plain))
        return cls(written, plain, _hashes([word[:_STEM] for word in plain]))

    @property
    def different(self) -> int:
        return len(set(self.plain))

    @property
    def say_enough(self) -> bool:
        return self.different >= LEAST_WORDS

    def runs(self, length: int) -> U64:
        """A hash of the words from each place on."""
        hashes = self.stems
        for step in range(1, length):
            hashes = hashes[:-1] * _MIXER + self.stems[step:]
        return hashes

    def terms(self) -> U32:
        """What an index lists, in rising order: pairs, and words long enough to be rare alone."""
        long = _hashes([word[:_LONG_WORD] for word in self.plain if len(word) >= _LONG_WORD])
        mixed = np.concatenate([self.runs(2), long]) * _MIXER
        return np.unique((mixed >> np.uint64(64 - TERM_BITS)).astype(np.uint32))

    def phrase(self, start: int, stop: int) -> str:
        return _NEEDLESS_SPACE.sub("", " ".join(self.written[start:stop]))


def _hashes(words: list[str]) -> U64:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, words)), np.uint64, len(words))
