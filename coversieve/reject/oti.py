"""The optimal transposition index: the roll that best correlates two tracks' mean chroma.

A profile is the sum of a track's frames. Sums of bytes are integers, so the index is exact, and
the lowest roll wins a tie.
"""

import numpy as np

from coversieve.arrays import I32, I64, U8, Array
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.model.rolls import ROLLS
from coversieve.reject.query import Query
from coversieve.store.segment import BLOCK, Segment
from coversieve.track import PITCHES

_PAIRS = PITCHES // 2
_CODE_SCALE = 32_000
# Rounding moves each of two codes by at most √3, and so a product by 2·√3·scale + 3. The lead of
# one product over another may lose twice that, and the 4 bits that hold the roll.
_SURE_LEAD = int(4 * 3**0.5 * _CODE_SCALE) + 64


def profile_of(chroma: U8) -> I32:
    profile: I32 = chroma.sum(axis=0, dtype=np.int32)
    return profile


def profile_codes(profiles: I32) -> I32:
    """(tracks, 6) pairs of 16-bit values: each profile centred and scaled to one length."""
    centred = profiles - profiles.mean(axis=1, keepdims=True)
    lengths = np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    codes: I32 = (
        np.rint(centred * (_CODE_SCALE / lengths)).astype(np.int16, order="C").view(np.int32)
    )
    return codes


def rolled_codes(profile: I32) -> I32:
    """The query's side of `likely_rolls`."""
    return profile_codes(profile[ROLLS])


def rolled_profile(profile: I32) -> I32:
    """The query's side of `exact_roll`: (pitch, roll), padded to a vector's width."""
    rolled = np.zeros((PITCHES, BLOCK), np.int32)
    rolled[:, :PITCHES] = profile[ROLLS].T
    return rolled


@inlined
def likely_rolls(codes: I32, first_row: int, query_codes: I32, rolls: I32) -> simd.Vector:
    """Write the rolls of 16 tracks. Returns a vector that is positive where they are certain."""
    best = second = simd.splat(-(2**30), np.int32, BLOCK)
    for roll in range(PITCHES):
        product = simd.splat(0, np.int32, BLOCK)
        for pair in range(_PAIRS):
            tracks = simd.load(codes, first_row * _PAIRS + pair * BLOCK, np.int16, 32)
            query = simd.reinterpret(simd.splat(query_codes[roll, pair], np.int32, BLOCK), np.int16)
            product += simd.pair_products(tracks, query)
        tagged = product & -16 | roll
        second = simd.maximum(second, simd.minimum(best, tagged))
        best = simd.maximum(best, tagged)
    simd.store(rolls, 0, best & 15)
    return best - second - _SURE_LEAD


@inlined
def exact_roll(profiles: I32, row: int, query_profile: I32) -> int:
    products = simd.splat(0, np.uint64, BLOCK)
    for pitch in range(PITCHES):
        rolled = simd.convert(simd.load(query_profile, pitch * BLOCK, np.uint32, BLOCK), np.uint64)
        products += rolled * np.uint32(profiles[row, pitch])
    best = 0
    for roll in range(PITCHES):
        best = max(best, np.int64(simd.lane(products, roll)) << 4 | 15 - roll)  # type: ignore[assignment]
    return 15 - (best & 15)


def transpositions(query: Query, rows: I64) -> Array:
    """The roll for each of some catalog rows, in any order."""
    rolls = np.empty(query.snapshot.rows, np.uint8)
    query_profile = rolled_profile(profile_of(query.track.chroma))

    rising = np.sort(rows)

    def fill(segment: Segment, first: int, start: int, stop: int) -> None:
        some = rising[slice(*rising.searchsorted((first + start, first + stop)))]
        _fill_rolls(segment.arrays["profile"], first, some, query_profile, rolls)

    query.snapshot.scan(fill)
    return rolls[rows]


@kernel
def _fill_rolls(profiles: I32, first: int, rows: I64, query_profile: I32, rolls: U8) -> None:
    for row in rows:
        rolls[row] = exact_roll(profiles, row - first, query_profile)
