"""Keeps the tracks nearest by the learned descriptor of chord order.

The score is the best cosine over the 12 rolls, less the track's hub term; the cost is its negative.
All 12 cosines come from one complex inner product for each of a code's frequencies. The products
are of integers, so the scan is exact. A long track scores as the best of itself and its windows.
"""

from collections.abc import Sequence
from functools import partial, reduce
from weakref import WeakKeyDictionary

import numpy as np

from coversieve.arrays import F32, F64, I16, I32, I64, U8, Bool
from coversieve.extract.progression import PROGRESSION
from coversieve.extract.query import Query
from coversieve.extract.stored import rows_without
from coversieve.extract.windows import WINDOWS
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.kernels.sharing import MOST_SHARING, SharedPass
from coversieve.models.code import (
    BANDS,
    HUB_UNIT,
    HUB_WORD,
    SCALE_UNIT,
    SCALE_WORD,
    WAVES,
    WORDS,
)
from coversieve.models.descriptor import CHANNELS
from coversieve.options import ProgressionOptions
from coversieve.reject.ranking import Ranking, wanted_blocks
from coversieve.reject.rejector import Nearest
from coversieve.store.segment import BLOCK, Segment, padded
from coversieve.store.snapshot import Snapshot
from coversieve.track import PITCHES

_BLOCKS_AHEAD = 2

Sums = tuple[simd.Vector, simd.Vector]
Blocks = tuple[int, int]
"""Where the codes of 16 tracks begin, and those of the 16 to send for meanwhile."""

# (roll, part): what each part of the inner product adds to a roll's cosine. Half an octave more
# leaves the three even bands as they are and negates the odd ones, so six rolls are enough.
_PHASES = WAVES[: PITCHES // 2]


_Job = tuple[I16, Bool]
"""A query's code, and the rows that it wants."""
_PASSES: WeakKeyDictionary[Snapshot, SharedPass[_Job, tuple[F32, U8]]] = WeakKeyDictionary()


class Progression(Nearest[ProgressionOptions]):
    features = (PROGRESSION, WINDOWS)

    def rank(self) -> Ranking:
        snapshot, job = self.query.snapshot, (self.query.code(with_hub=False), self.query.passing)
        shared = _PASSES.setdefault(snapshot, SharedPass())
        return Ranking(self.query, *shared.join(job, partial(_pass, snapshot)))

    def scores(self, costs: F32) -> F64:
        return -super().scores(costs)


def nearest(query: Query, codes: Sequence[I16], count: int) -> list[I64]:
    """For each code: the `count` best of the query's candidates, best first. They share scans."""
    for feature in Progression.features:
        rows_without(query.snapshot, feature)  # refuses a catalog that has yet to compute it
    return [
        Ranking(query, costs).best(min(count, query.others))
        for first in range(0, len(codes), MOST_SHARING)
        for costs, _ in _pass(
            query.snapshot, [(code, query.passing) for code in codes[first : first + MOST_SHARING]]
        )
    ]


def _pass(snapshot: Snapshot, jobs: list[_Job]) -> list[tuple[F32, U8]]:
    """Each query's costs and rolls. Reading the codes takes longer than using them."""
    factors = np.array([_factors(code) for code, _ in jobs])
    phases = np.array([_PHASES * code[SCALE_WORD] * SCALE_UNIT**2 for code, _ in jobs], np.float32)
    wanted = reduce(np.logical_or, {id(passing): passing for _, passing in jobs}.values())
    costs = np.empty((len(jobs), snapshot.rows), np.float32)
    rolls = np.empty(costs.shape, np.uint8)

    def score(segment: Segment, first: int, start: int, stop: int) -> None:
        rows = wanted_blocks(wanted[first:], start, stop)
        _scan(segment.arrays["progression"], first, rows, factors, phases, costs, rolls)
        if len(owners := segment.arrays["windows.rows"]):
            low, high = owners.searchsorted([start, stop]).tolist()
            places = low + np.flatnonzero(wanted[first + owners[low:high]])
            low -= low % BLOCK
            own = np.empty((len(jobs), padded(high - low)), np.float32)
            own_rolls, blocks = np.empty(own.shape, np.uint8), np.unique(places - places % BLOCK)
            _scan(segment.arrays["windows.codes"], -low, blocks, factors, phases, own, own_rolls)
            _keep_better(own, own_rolls, places - low, first + owners[places], costs, rolls)

    snapshot.scan(score)
    return list(zip(costs, rolls, strict=True))


@kernel
def _keep_better(own: F32, own_rolls: U8, places: I64, rows: I64, costs: F32, rolls: U8) -> None:
    """Give each row the cost and roll of its window at a place, if that is nearer."""
    for query in range(len(costs)):
        for at, row in enumerate(rows):
            if own[query, places[at]] < costs[query, row]:
                costs[query, row] = own[query, places[at]]
                rolls[query, row] = own_rolls[query, places[at]]


def _factors(code: I16) -> I32:
    """(word, part): the pairs that a track's word is multiplied by, to give track × query*."""
    pairs = np.ascontiguousarray(code[:SCALE_WORD]).view(np.int8).reshape(-1, 2).astype(np.int16)
    factors = np.stack([pairs, pairs[:, ::-1] * np.array([-1, 1], np.int16)], axis=1)
    factors[:CHANNELS] = pairs[:CHANNELS, None] * np.eye(2, dtype=np.int16)
    return factors.reshape(-1, 4).view(np.int32)


@inlined
def _times(pairs: simd.Vector, factor: int) -> simd.Vector:
    return simd.pair_products(
        pairs, simd.reinterpret(simd.splat(factor, np.int32, BLOCK), np.int16)
    )


@inlined
def _add_word(codes: I16, block: Blocks, factors: I32, query: int, word: int, sums: Sums) -> Sums:
    simd.prefetch(codes, block[1] + word * BLOCK)
    pairs = simd.convert(simd.load(codes, block[0] + word * BLOCK, np.int8, 32), np.int16)
    real, imaginary = _times(pairs, factors[query, word, 0]), _times(pairs, factors[query, word, 1])
    return sums[0] + real, sums[1] + imaginary


@inlined
def _multiply(codes: I16, block: Blocks, factors: I32, query: int, products: F32) -> None:
    """The parts of the inner products of 16 tracks with one query."""
    zero = simd.splat(0, np.int32, BLOCK)
    for band in range(BANDS):
        # Three sums at a time, as each addition would otherwise wait for the last.
        first = second = third = (zero, zero)
        for word in range(band * CHANNELS, (band + 1) * CHANNELS, 3):
            first = _add_word(codes, block, factors, query, word, first)
            second = _add_word(codes, block, factors, query, word + 1, second)
            third = _add_word(codes, block, factors, query, word + 2, third)
        for part in range(2):
            total = simd.convert(first[part] + second[part] + third[part], np.float32)
            simd.store(products, (2 * band + part) * BLOCK, total)


@inlined
def _turned(products: F32, phases: F32, query: int, roll: int, first_part: int) -> simd.Vector:
    total = simd.splat(0, np.float32, BLOCK)
    for part in range(first_part, first_part + PITCHES // 2):
        total += simd.load(products, part * BLOCK, np.float32, BLOCK) * phases[query, roll, part]
    return total


@inlined
def _word(codes: I16, block: Blocks, word: int) -> simd.Vector:
    simd.prefetch(codes, block[1] + word * BLOCK)
    return simd.convert(simd.load(codes, block[0] + word * BLOCK, np.int16, BLOCK), np.float32)


@kernel
def _scan(
    codes: I16, first: int, rows: I64, factors: I32, phases: F32, costs: F32, rolls: U8
) -> None:
    products = np.empty(PITCHES * BLOCK, np.float32)
    for place, row in enumerate(rows):
        block = row * WORDS, rows[min(place + _BLOCKS_AHEAD, len(rows) - 1)] * WORDS
        scale, hub = _word(codes, block, SCALE_WORD), _word(codes, block, HUB_WORD) * HUB_UNIT
        for query in range(len(factors)):
            _multiply(codes, block, factors, query, products)
            best = simd.splat(-np.inf, np.float32, BLOCK)
            best_roll = simd.splat(0, np.int32, BLOCK)
            for roll in range(PITCHES // 2):
                even = _turned(products, phases, query, roll, 0)
                odd = _turned(products, phases, query, roll, PITCHES // 2)
                for cosine, turn in ((even + odd, roll), (even - odd, roll + PITCHES // 2)):
                    best_roll = simd.where_greater(cosine, best, turn, best_roll)
                    best = simd.maximum(best, cosine)
            at = query * costs.shape[1] + first + row
            simd.store(costs, at, hub - best * scale)
            simd.store(rolls, at, simd.convert(best_roll, np.uint8))
