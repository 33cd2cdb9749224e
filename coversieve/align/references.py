"""How the engine calls a matcher: on many references at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.arrays import F32, U8

Keys = tuple[int, int, int]
"""The transpositions to try. One may repeat the first. A matcher may find its own."""
Scorer = Callable[[int, Keys], tuple[float, ...]]
"""For the reference at a place: the measures of its best alignment, and last which key gave it."""


class Cover(NamedTuple):
    """A reference that is to be averaged with the query, moment by corresponding moment."""

    place: int
    transposition: int
    weight: float
    """The query's is 1."""
    span: tuple[int, int]
    """The frames of it that may be used."""


class References(Protocol):
    measures: tuple[str, ...]
    """Each is 0 or more. The first is the alignment's score."""

    def scorer(self, query: U8, covers: Sequence[Cover] = ()) -> Scorer:
        """Any thread may call it."""

    def alignments(self, query: U8, transpositions: dict[int, int]) -> list[Alignment]:
        """With the references at some places, each given with its transposition."""

    def distinctive_spans(self, query: U8, transpositions: dict[int, int]) -> list[tuple[int, int]]:
        """The frames of each over which its likeness to the query is well above chance."""


class OneByOne:
    """A published matcher, which takes each pair on its own and finds the key as its paper does."""

    measures: tuple[str, ...] = ("alignment",)

    def __init__(self, align: Callable[[F32, F32], Alignment], chromas: Sequence[U8]) -> None:
        self._align = align
        self._chromas = chromas

    def scorer(self, query: U8, covers: Sequence[Cover] = ()) -> Scorer:
        summed = query.astype(np.float32)
        for place, _, weight, _ in covers:
            found = self._alignment(query, place)
            ours, theirs = found.path.T
            summed[ours] += weight * np.roll(self._chromas[place][theirs], -found.transposition, 1)
        if covers:
            query = np.rint(255 * summed / summed.max(1, keepdims=True).clip(1)).astype(np.uint8)
        return lambda place, _: (self._alignment(query, place).score, 0)

    def alignments(self, query: U8, transpositions: dict[int, int]) -> list[Alignment]:
        return [self._alignment(query, place) for place in transpositions]

    def distinctive_spans(self, query: U8, transpositions: dict[int, int]) -> list[tuple[int, int]]:
        return [each.reference_span for each in self.alignments(query, transpositions)]

    def _alignment(self, query: U8, place: int) -> Alignment:
        pair = (np.divide(each, 255, dtype=np.float32) for each in (query, self._chromas[place]))
        return self._align(*pair)
