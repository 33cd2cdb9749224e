"""Comparisons in all 12 keys at once."""

import numpy as np

from coversieve.arrays import F32, F64, I64, Array
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.track import PITCHES

ROLLS = (np.arange(PITCHES) - np.arange(PITCHES)[:, None]) % PITCHES
"""`values[ROLLS[s]]` is 12 values rolled up s semitones."""

_LANES, _WIDE_LANES = 16, 64


def cosines(queries: F32, references: F32) -> F32:
    """(queries, references, 12 transpositions), of descriptors that are (21, 12) each."""
    # BLAS would round differently with another number of threads.
    return _cosines(*(np.require(each, np.float32, ["C", "W"]) for each in (queries, references)))


@kernel
def _cosines(queries: F32, references: F32) -> F32:
    products = np.empty((len(queries), len(references), PITCHES), np.float32)
    size = queries.shape[1] * PITCHES
    rolled, flat = np.zeros((size, _LANES), np.float32), references.reshape(-1, size)
    for query in range(len(queries)):
        for at in range(size):
            for roll in range(PITCHES):
                rolled[at, roll] = queries[query, at // PITCHES, ROLLS[roll, at % PITCHES]]
        for reference, values in enumerate(flat):
            # Three sums at a time, as each addition would otherwise wait for the last.
            first = second = third = simd.splat(0, np.float32, _LANES)
            for at in range(0, size, 3):
                first += simd.load(rolled, at * _LANES, np.float32, _LANES) * values[at]
                second += simd.load(rolled, (at + 1) * _LANES, np.float32, _LANES) * values[at + 1]
                third += simd.load(rolled, (at + 2) * _LANES, np.float32, _LANES) * values[at + 2]
            for roll in range(PITCHES):
                products[query, reference, roll] = simd.lane(first + second + third, roll)
    return products


@kernel
def rolled_down(vectors: F32, keys: I64) -> F32:
    """Descriptors that are each rolled down by its key, flat and padded to whole vectors."""
    size = vectors.shape[1] * PITCHES
    rolled = np.zeros((len(vectors), size + -size % _WIDE_LANES), np.float32)
    for place, key in enumerate(keys):
        for channel, values in enumerate(vectors[place]):
            for pitch in range(PITCHES):
                rolled[place, channel * PITCHES + ROLLS[key, pitch]] = values[pitch]
    return rolled


@inlined
def inner_product(first: F32, place: int, second: F32, other: int) -> float:
    """Of two descriptors that are `rolled_down`."""
    size, products = first.shape[-1], simd.splat(0, np.float32, _WIDE_LANES)
    for at in range(0, size, _WIDE_LANES):
        ours = simd.load(first, place * size + at, np.float32, _WIDE_LANES)
        products += ours * simd.load(second, other * size + at, np.float32, _WIDE_LANES)
    return np.float64(simd.total(products))


@kernel
def inner_products(first: F32, second: F32) -> F32:
    products = np.empty((len(first), len(second)), np.float32)
    for place in range(len(first)):
        for other in range(len(second)):
            products[place, other] = inner_product(first, place, second, other)
    return products


@kernel
def in_every_key(profile: Array) -> F64:
    """(pitch, roll) values of a track's summed frames, padded to a vector's width."""
    rolled = np.zeros((PITCHES, _LANES))
    for roll in range(PITCHES):
        for pitch in range(PITCHES):
            rolled[pitch, roll] = profile[ROLLS[roll, pitch]]
    return rolled


@inlined
def best_roll(query: F64, profile: Array) -> int:
    """The OTI: the roll of a query `in_every_key` that best fits a profile. The lowest wins a tie.

    It is exact for sums of bytes, whose products stay under 2**53 even in the longest track.
    """
    fits = simd.splat(0, np.float64, _LANES)
    for pitch in range(PITCHES):
        fits += simd.load(query, pitch * _LANES, np.float64, _LANES) * profile[pitch]
    best, most = 0, simd.lane(fits, 0)
    for roll in range(1, PITCHES):
        if simd.lane(fits, roll) > most:
            best, most = roll, simd.lane(fits, roll)
    return best
