"""Keeps the tracks whose vectors have the highest cosine with the query's.

A scan of their signs estimates each cosine, and adds a margin for the estimate's error. The tracks
that could then be among the best get their exact cosines, from the vectors themselves.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from coversieve.arrays import F32, F64, I64, U8, U32, Bool
from coversieve.extract.query import Query
from coversieve.extract.signs import (
    SCALE,
    SHIFT,
    SIGNS,
    TERMS,
    WORD_BITS,
    turned,
    vector_size,
)
from coversieve.extract.stored import rows_without
from coversieve.fields import VECTOR
from coversieve.kernels import simd
from coversieve.kernels.jit import kernel
from coversieve.options import VectorOptions
from coversieve.reject.ranking import Ranking, is_wanted
from coversieve.reject.rejector import UNKNOWN_COST, Nearest
from coversieve.store.segment import BLOCK, Segment
from coversieve.store.snapshot import Snapshot

_MARGIN = 1.75
"""In standard errors. It matters only to tracks at the very edge of those kept."""
_SIGN_VARIANCE = 1 - 2 / np.pi
"""The share of a normal value's variance that its sign does not tell."""
_FEWEST_RESCORED = 1000
"""So many cost little beside the scan, and they make the first few far surer."""
_ROUNDING = 1e-5
_PLANES = 4
"""The bits of each of the query's values, in a scan."""
_BLOCKS_AHEAD = 4
_ROWS_AHEAD = 4
_LINE_BYTES = 64


class Embedded(NamedTuple):
    """Which of a catalog's tracks have vectors."""

    segments: set[Segment]
    tracks: int
    size: int | None


_EMBEDDED: WeakKeyDictionary[Snapshot, Embedded] = WeakKeyDictionary()


def embedded(snapshot: Snapshot) -> Embedded:
    if snapshot not in _EMBEDDED:
        segments = {each for each in snapshot.segments if vector_size([each])}
        tracks = snapshot.size - len(rows_without(snapshot, SIGNS)) if segments else 0
        _EMBEDDED[snapshot] = Embedded(segments, tracks, vector_size(segments))
    return _EMBEDDED[snapshot]


class _Estimated(Ranking):
    # These bounds are loose, so it takes longer steps, and mostly two of them.
    growth = 16

    def _likely_ceiling(self, count: float, among: Bool) -> np.float32:
        return super()._likely_ceiling(max(2 * count, _FEWEST_RESCORED), among)


class Cosine(Nearest[VectorOptions]):
    features = (SIGNS,)
    takes_vectors = spares_unknown = True

    @classmethod
    def missing_data(cls, query: Query) -> str | None:
        if query.snapshot.size and not embedded(query.snapshot).tracks:
            return "No track in the catalog has a vector. Add some with `index --vectors`."
        if query.track.vector is None:
            return "The query has no vector. Give it one, or name the other rejectors."
        # The kernels rely on this. Under `max_loss` too, it is a mistake and not a lack.
        query.track.vector.check_size(embedded(query.snapshot).size)
        return None

    def kept_alone(self) -> int:
        without = int(np.count_nonzero(self.query.passing[self._unknown[0]]))
        return min(self.count, self.query.others - without)

    def vote(self, votes: U8) -> None:
        votes[self.ranking.best(self.kept_alone())] += 1
        votes[self._unknown[0]] += 1

    def rank(self) -> Ranking:
        snapshot, passing = self.query.snapshot, self.query.passing
        held, own = embedded(snapshot).segments, np.asarray(self.query.track.vector)
        (rotated,), unit = turned(own[None]), own / np.linalg.norm(own)
        costs, is_exact = np.empty(snapshot.rows, np.float32), np.zeros(snapshot.rows, np.bool_)

        def estimate(segment: Segment, first: int, start: int, stop: int) -> None:
            if segment in held:
                mean, words, terms = (
                    segment.arrays[f"signs.{n}"] for n in ("mean", "words", "terms")
                )
                _estimate(mean, words, terms, rotated, passing[first:], start, stop, costs[first:])

        def rescore_exact(segment: Segment, first: int, rows: I64) -> None:
            if segment in held and len(rows):
                stored = segment.ragged[VECTOR]
                _rescore(
                    stored.values,
                    stored.offsets,
                    unit,
                    rows - first,
                    is_exact[first:],
                    costs[first:],
                )

        snapshot.scan(estimate)
        return _Estimated(self.query, costs, rescore_exact=rescore_exact)

    def scores(self, costs: F32) -> F64:
        return 0 - super().scores(costs)


@kernel
def _estimate(
    mean: F32, words: U32, terms: F32, query: F32, wanted: Bool, start: int, stop: int, costs: F32
) -> None:
    """The query less the mean is `low + step * level`, with each bit of a level in a plane."""
    rest, count = query - mean, len(mean) // WORD_BITS
    low, total = rest.min(), np.float32(0)
    step = max((rest.max() - low) / np.float32(2**_PLANES - 1), np.float32(1e-30))
    planes = np.zeros((count, _PLANES), np.uint32)
    for at, value in enumerate(rest):
        level = int((value - low) / step + 0.5)
        total += low + step * level
        for plane in range(_PLANES):
            planes[at // WORD_BITS, plane] |= (level >> plane & 1) << at % WORD_BITS
    base = np.sum(query * mean) + _ROUNDING
    margin = _MARGIN * np.sqrt(_SIGN_VARIANCE * np.sum(rest * rest) + step**2 * len(mean) / 12)
    for row in range(start, stop, BLOCK):
        if not is_wanted(wanted, row):
            continue
        ones = levels = simd.splat(0, np.uint32, BLOCK)
        for word in range(count):
            simd.prefetch(words, (row + _BLOCKS_AHEAD * BLOCK) * count + word * BLOCK)
            signs = simd.load(words, row * count + word * BLOCK, np.uint32, BLOCK)
            ones += simd.bit_counts(signs)
            for plane in range(_PLANES):
                levels += simd.bit_counts(signs & planes[word, plane]) << plane
        product = simd.convert(ones, np.float32) * low + simd.convert(levels, np.float32) * step
        shift = simd.load(terms, row * TERMS + SHIFT * BLOCK, np.float32, BLOCK)
        scale = simd.load(terms, row * TERMS + SCALE * BLOCK, np.float32, BLOCK)
        simd.store(costs, row, (scale * (product * 2 + (margin - total)) + shift + base) * -1)


@kernel
def _rescore(stored: U8, offsets: I64, unit: F32, rows: I64, is_exact: Bool, costs: F32) -> None:
    values, size, rows = stored.view(np.float32), len(unit), rows[~is_exact[rows]]
    is_exact[rows] = True
    whole, starts = size - size % BLOCK, offsets[rows]
    for place, row in enumerate(rows):
        ahead = starts[min(place + _ROWS_AHEAD, len(rows) - 1)]
        start = starts[place] // values.itemsize
        if offsets[row + 1] == starts[place]:
            costs[row] = UNKNOWN_COST
            continue
        products = squares = simd.splat(0, np.float32, BLOCK)
        for at in range(0, whole, BLOCK):
            simd.prefetch(stored, ahead + at // BLOCK * _LINE_BYTES)
            some = simd.load(values, start + at, np.float32, BLOCK)
            products += some * simd.load(unit, at, np.float32, BLOCK)
            squares += some * some
        product, square = simd.total(products), simd.total(squares)
        for at in range(whole, size):
            product += values[start + at] * unit[at]
            square += values[start + at] ** 2
        costs[row] = -product / np.sqrt(square)
