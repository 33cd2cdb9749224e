"""The inverted index of a segment's lyrics.

A posting is three bytes: the last byte of its term, and its row. The term's first two bytes are
the bucket that it lies in, so there is no dictionary. Postings are sorted by term and then by row.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coversieve.arrays import I64, U8, U32, Array
from coversieve.extract.feature import Feature, Values
from coversieve.fields import LYRICS
from coversieve.kernels.jit import kernel
from coversieve.models.model import Model
from coversieve.models.words import TERM_BITS, Words
from coversieve.store.ragged import offsets_of
from coversieve.store.segment import Segment
from coversieve.track import Track

TAIL_BITS = 8
TERMS = "words.terms"
_BUCKETS = 1 << (TERM_BITS - TAIL_BITS)
_FEW_ROWS = 64


def _index(track: Track, _: Model) -> dict[str, Any] | None:
    words = Words.of(track.lyrics)
    if not len(terms := words.terms()):
        return None
    return {TERMS: terms.tobytes(), "words.count": len(terms), "words.enough": words.say_enough}


def postings_of(segment: Segment) -> tuple[U32, U8, Array]:
    return tuple(segment.arrays[f"words.{name}"] for name in ("buckets", "tails", "rows"))  # type: ignore[return-value]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Inverted(Feature):
    """A track's terms are stored only as postings."""

    def column(self, segment: Segment, name: str, rows: I64) -> Array:
        if name != TERMS or not self.is_in(segment):
            return super().column(segment, name, rows)
        if len(rows) <= _FEW_ROWS:
            terms = (Words.of(lyrics).terms() for lyrics in segment.values(LYRICS, rows))
        else:
            starts = offsets_of(segment.arrays["words.count"])
            by_row = _by_row(*postings_of(segment), starts)
            terms = (by_row[starts[row] : starts[row + 1]] for row in rows.tolist())
        return np.array([each.tobytes() for each in terms], object)

    def arrays(self, values: Values) -> Values:
        terms = np.frombuffer(bytearray().join(filter(None, values[TERMS])), np.uint32)
        counts = values["words.count"]
        rows = np.arange(len(counts), dtype=np.uint16 if len(counts) <= 2**16 else np.uint32)
        tails, rows, buckets = _by_term(terms, rows.repeat(counts))
        index: Values = {"words.buckets": buckets, "words.tails": tails, "words.rows": rows}
        return {name: column for name, column in values.items() if name != TERMS} | index


@kernel
def _by_term(terms: U32, rows: Array) -> tuple[U8, Array, U32]:
    """A radix sort: by tail, and then by bucket."""
    for shift, size in ((0, 1 << TAIL_BITS), (TAIL_BITS, _BUCKETS)):
        starts = np.zeros(size + 1, np.int64)
        for term in terms:
            starts[(term >> shift & size - 1) + 1] += 1
        starts = starts.cumsum()
        free, sorted_terms, sorted_rows = (
            starts.copy(),
            np.empty(len(terms), np.uint32),
            rows.copy(),
        )
        for place, term in enumerate(terms):
            digit = term >> shift & size - 1
            sorted_terms[free[digit]], sorted_rows[free[digit]] = term, rows[place]
            free[digit] += 1
        terms, rows = sorted_terms, sorted_rows
    return terms.astype(np.uint8), rows, starts.astype(np.uint32)


@kernel
def _by_row(buckets: U32, tails: U8, rows: Array, starts: I64) -> U32:
    terms, free = np.empty(len(rows), np.uint32), starts.copy()
    for bucket in range(_BUCKETS):
        for place in range(buckets[bucket], buckets[bucket + 1]):
            terms[free[rows[place]]] = bucket << TAIL_BITS | tails[place]
            free[rows[place]] += 1
    return terms


WORDS = _Inverted(
    name="words",
    version=1,
    input="text",
    columns={TERMS: object, "words.count": np.int32, "words.enough": np.bool_},
    compute=_index,
)
