"""Keeps the tracks nearest by the learned descriptor of chord order.

The score is the best cosine over the 12 rolls, less the track's hub term; the cost is its negative.
A track's 256 bytes hold the descriptor's Fourier transform along pitch, where a roll only turns
each frequency's phase. All 12 cosines then come from one complex inner product for each frequency.
The products are of integers, so the scan is exact.
"""

from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from coversieve.arrays import F32, F64, I16, I32, I64, U8, Array
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.kernels.sharing import SharedPass
from coversieve.model.descriptor import CHANNELS
from coversieve.model.model import Model
from coversieve.options import ProgressionOptions
from coversieve.reject.ranking import Ranking
from coversieve.reject.rejector import Nearest
from coversieve.store.segment import BLOCK, ColumnReader, Segment, interleave
from coversieve.store.snapshot import Snapshot
from coversieve.track import PITCHES, Track

# A code is 128 words of two bytes: 6 bands of 21 channels, a scale and a hub term. The first band
# pairs the two real frequencies, 0 and 6; the others pair real and imaginary parts.
_BANDS = 6
_FREQUENCIES = np.array([2, 4, 1, 3, 5])
_SCALE_WORD = _BANDS * CHANNELS
_HUB_WORD = _SCALE_WORD + 1
_WORDS = _HUB_WORD + 1
_SCALE_UNIT = 2.0**-21
_HUB_UNIT = 2.0**-14
_PREFETCH_WORDS = 2 * _WORDS * BLOCK

Sums = tuple[simd.Vector, simd.Vector]

_TURNS = 2 * np.pi / PITCHES * np.arange(PITCHES)[:, None]
# (pitch, part): the real and imaginary waves of each band.
_WAVES = np.concatenate(
    [
        np.cos(_TURNS * [0, 6]),
        np.stack([np.cos(_TURNS * _FREQUENCIES), -np.sin(_TURNS * _FREQUENCIES)], 2).reshape(
            12, -1
        ),
    ],
    axis=1,
)
_BASIS = _WAVES / np.linalg.norm(_WAVES, axis=0)
# (roll, part): what each part of the inner product adds to a roll's cosine. Half an octave more
# leaves the three even bands as they are and negates the odd ones, so six rolls are enough.
_PHASES = _WAVES[: PITCHES // 2]


def encode(vector: F32, hub: float) -> I16:
    """A (21, 12) descriptor and its hub term as a code."""
    parts = (vector @ _BASIS).reshape(CHANNELS, _BANDS, 2).transpose(1, 0, 2).ravel()
    values = np.rint(parts * (127 / max(np.abs(parts).max(), 1e-30)))
    scale = 1 / np.sqrt(values @ values) if values.any() else 0
    tail = np.rint([scale / _SCALE_UNIT, hub / _HUB_UNIT]).astype(np.int16)
    return np.concatenate([values.astype(np.int8).view(np.int16), tail])


def decode(codes: I16) -> tuple[F32, F32]:
    """The (tracks, 21, 12) descriptors and the hub terms that codes stand for."""
    values = codes[:, :_SCALE_WORD].copy().view(np.int8).reshape(-1, _BANDS, CHANNELS, 2)
    parts = values.transpose(1, 3, 0, 2).reshape(PITCHES, -1).astype(np.float32)
    # Unlike BLAS, einsum gives the same bits with any number of threads.
    by_pitch = np.einsum("pb,bn->pn", _BASIS.astype(np.float32), parts)
    vectors = np.ascontiguousarray(by_pitch.T).reshape(-1, CHANNELS, PITCHES)
    vectors *= (codes[:, _SCALE_WORD] * np.float32(_SCALE_UNIT))[:, None, None]
    return vectors, codes[:, _HUB_WORD] * np.float32(_HUB_UNIT)


class Progression(Nearest[ProgressionOptions]):
    @classmethod
    def describe(cls, track: Track, model: Model) -> dict[str, Array]:
        return {"progression": encode(*model.descriptor.describe(track.chroma))}

    @classmethod
    def stored_descriptors(cls, segment: Segment, rows: I64 | slice) -> dict[str, Array]:
        rows = np.arange(segment.rows) if isinstance(rows, slice) else rows
        return {"progression": segment.arrays["progression"][rows // BLOCK, :, rows % BLOCK]}

    @classmethod
    def scan_arrays(cls, column: ColumnReader) -> dict[str, Array]:
        return {"progression": interleave(column("progression"))}

    def rank(self) -> Ranking:
        snapshot, code = self.query.snapshot, self.query_descriptors()["progression"]
        phases = (_PHASES * code[_SCALE_WORD] * _SCALE_UNIT**2).astype(np.float32)
        shared = _PASSES.setdefault(snapshot, SharedPass())
        return Ranking(self.query, *shared.join((_factors(code), phases), partial(_pass, snapshot)))

    def scores(self, costs: F32) -> F64:
        return -super().scores(costs)


_PASSES: WeakKeyDictionary[Snapshot, SharedPass[tuple[I32, F32], tuple[F32, U8]]]
_PASSES = WeakKeyDictionary()


def _pass(snapshot: Snapshot, queries: list[tuple[I32, F32]]) -> list[tuple[F32, U8]]:
    """Each query's costs and rolls. Reading the codes takes longer than using them."""
    factors, phases = (np.array(each) for each in zip(*queries, strict=True))
    costs = np.empty((len(queries), snapshot.rows), np.float32)
    rolls = np.empty(costs.shape, np.uint8)

    def score(segment: Segment, first: int, start: int, stop: int) -> None:
        _scan(segment.arrays["progression"], first, start, stop, factors, phases, costs, rolls)

    snapshot.scan(score)
    return list(zip(costs, rolls, strict=True))


def _factors(code: I16) -> I32:
    """(word, part): the pairs that a track's word is multiplied by, to give track × query*."""
    pairs = np.ascontiguousarray(code[:_SCALE_WORD]).view(np.int8).reshape(-1, 2).astype(np.int16)
    factors = np.stack([pairs, pairs[:, ::-1] * np.array([-1, 1], np.int16)], axis=1)
    factors[:CHANNELS] = pairs[:CHANNELS, None] * np.eye(2, dtype=np.int16)
    return factors.reshape(-1, 4).view(np.int32)


@inlined
def _times(pairs: simd.Vector, factor: int) -> simd.Vector:
    return simd.pair_products(
        pairs, simd.reinterpret(simd.splat(factor, np.int32, BLOCK), np.int16)
    )


@inlined
def _add_word(codes: I16, block: int, factors: I32, query: int, word: int, sums: Sums) -> Sums:
    simd.prefetch(codes, block + word * BLOCK + _PREFETCH_WORDS)
    pairs = simd.convert(simd.load(codes, block + word * BLOCK, np.int8, 32), np.int16)
    real, imaginary = _times(pairs, factors[query, word, 0]), _times(pairs, factors[query, word, 1])
    return sums[0] + real, sums[1] + imaginary


@inlined
def _multiply(codes: I16, block: int, factors: I32, query: int, products: F32) -> None:
    """The parts of the inner products of 16 tracks with one query."""
    zero = simd.splat(0, np.int32, BLOCK)
    for band in range(_BANDS):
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
def _word(codes: I16, block: int, word: int) -> simd.Vector:
    simd.prefetch(codes, block + word * BLOCK + _PREFETCH_WORDS)
    return simd.convert(simd.load(codes, block + word * BLOCK, np.int16, BLOCK), np.float32)


@kernel
def _scan(
    codes: I16, first: int, start: int, stop: int, factors: I32, phases: F32, costs: F32, rolls: U8
) -> None:
    products = np.empty(PITCHES * BLOCK, np.float32)
    for row in range(start, stop, BLOCK):
        block = row * _WORDS
        scale, hub = _word(codes, block, _SCALE_WORD), _word(codes, block, _HUB_WORD) * _HUB_UNIT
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
            place = query * costs.shape[1] + first + row
            simd.store(costs, place, hub - best * scale)
            simd.store(rolls, place, simd.convert(best_roll, np.uint8))
