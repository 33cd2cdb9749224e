"""The scan that turns the byte codes of bags into lower bounds on distances.

By the triangle inequality, the true distance is at least that between the codes, less the track's
error and the query's.
"""

from typing import NamedTuple

import numpy as np

from coversieve.arrays import F32, I16, I32, U8, Bool
from coversieve.extract.bags import ERROR_UNIT, PLAIN_SCALE
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.models.codebook import WORDS
from coversieve.reject import oti
from coversieve.reject.ranking import is_wanted
from coversieve.store.segment import BLOCK
from coversieve.track import PITCHES

ONLY_A_BOUND = 16
"""The scan adds this to each roll that it writes, to mark the cost as only a bound."""

# What the root of a share of 1 becomes in the scan's 16-bit lanes.
_ROOT_SCALE = 255 * 64
# More than float32 rounding can take from a cost.
_ROUNDING = np.float32(4e-6)

# 50 words are read as two overlapping vectors of 32; the overlap counts once.
_HALF = 32
_SECOND = WORDS - _HALF
_NOT_OVERLAPPING = np.where(np.arange(_HALF) < _HALF - _SECOND, 0, -1).astype(np.int16)
_PREFETCH_BYTES = 4096
_EARLY = 16 * BLOCK


class ScanQuery(NamedTuple):
    bags: I16
    """(12, 50) in the scan's scale."""
    error: np.float32
    rooted: bool
    not_overlapping: I16
    profile: oti.RolledProfile


def scan_query(bags: F32, profile: I32, rooted: bool) -> ScanQuery:
    scale = _ROOT_SCALE if rooted else PLAIN_SCALE
    exact = (np.sqrt(bags, dtype=np.float64) if rooted else bags.astype(np.float64)) * scale
    rounded = np.rint(exact)
    error = np.float32(np.sqrt(((exact - rounded) ** 2).sum(axis=1).max()) / scale)
    return ScanQuery(
        rounded.astype(np.int16), error, rooted, _NOT_OVERLAPPING, oti.RolledProfile.of(profile)
    )


@inlined
def _differences(codes: U8, place: int, query: ScanQuery, query_place: int) -> simd.Vector:
    code = simd.convert(simd.load(codes, place, np.uint8, _HALF), np.uint16)
    factor = code & (0 if query.rooted else 255) | (128 if query.rooted else 0)
    decoded = simd.reinterpret(code * factor >> 1, np.int16)
    return decoded - simd.load(query.bags, query_place, np.int16, _HALF)


@inlined
def _one(codes: U8, bag: int, query: ScanQuery, rolls: I32, lane: int) -> simd.Vector:
    place, query_place = (bag + lane) * WORDS, rolls[lane] * WORDS
    simd.prefetch(codes, place + _PREFETCH_BYTES)
    first = _differences(codes, place, query, query_place)
    second = _differences(codes, place + _SECOND, query, query_place + _SECOND)
    second = second & simd.load(query.not_overlapping, 0, np.int16, _HALF)
    return simd.pair_products(first, first) + simd.pair_products(second, second)


@inlined
def _four(codes: U8, bag: int, query: ScanQuery, rolls: I32, lane: int) -> simd.Vector:
    return simd.fold(
        simd.fold(_one(codes, bag, query, rolls, lane), _one(codes, bag, query, rolls, lane + 1)),
        simd.fold(
            _one(codes, bag, query, rolls, lane + 2), _one(codes, bag, query, rolls, lane + 3)
        ),
    )


@inlined
def _bounds(codes: U8, errors: U8, bag: int, query: ScanQuery, rolls: I32) -> simd.Vector:
    """Lower bounds on the costs of 16 stored bags, each against the query's bag of its roll."""
    squares = simd.fold(
        simd.fold(_four(codes, bag, query, rolls, 0), _four(codes, bag, query, rolls, 4)),
        simd.fold(_four(codes, bag, query, rolls, 8), _four(codes, bag, query, rolls, 12)),
    )
    distance = simd.sqrt(simd.convert(squares, np.float32))
    distance *= 1 / _ROOT_SCALE if query.rooted else 1 / PLAIN_SCALE
    error = simd.convert(simd.load(errors, bag, np.uint8, BLOCK), np.float32) * ERROR_UNIT
    least = simd.maximum(distance - error - query.error, 0)
    return least * least * (0.5 if query.rooted else 1.0) - _ROUNDING


@kernel
def scan(
    codes: U8,
    errors: U8,
    profile_codes: I32,
    profiles: I32,
    start: int,
    stop: int,
    query: ScanQuery,
    by_oti: bool,
    wanted: Bool,
    costs: F32,
    marked_rolls: U8,
) -> None:
    """Bound the costs of a segment's rows from `start` to `stop`, both at block edges."""
    rolls = np.zeros(BLOCK, np.int32)
    # Rolls are found some blocks early, so that nobody waits for the profiles of those in doubt.
    coming = np.zeros(_EARLY, np.int32)
    for shift in range(1 if by_oti else PITCHES):
        for row in range(start - _EARLY, stop, BLOCK):
            if by_oti:
                likely = simd.load(coming, row % _EARLY, np.int32, BLOCK)
                oti.resolve_rolls(likely, profiles, row, query.profile, rolls)
                likely = simd.splat(0, np.int32, BLOCK)
                if row + _EARLY < stop and is_wanted(wanted, row + _EARLY):
                    likely = oti.likely_rolls(profile_codes, profiles, row + _EARLY, query.profile)
                simd.store(coming, row % _EARLY, likely)
            simd.prefetch(costs, row + _EARLY)
            simd.prefetch(marked_rolls, row + 2 * _EARLY)
            simd.prefetch(errors, shift * codes.shape[1] + row + 2 * _EARLY)
            if row < start or not is_wanted(wanted, row):
                continue
            bounds = _bounds(codes, errors, shift * codes.shape[1] + row, query, rolls)
            if shift:
                bounds = simd.minimum(bounds, simd.load(costs, row, np.float32, BLOCK))
            simd.store(costs, row, bounds)
            roll = simd.load(rolls, 0, np.int32, BLOCK)
            simd.store(marked_rolls, row, simd.convert(roll + ONLY_A_BOUND, np.uint8))
