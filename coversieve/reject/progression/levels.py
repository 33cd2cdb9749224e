"""A first pass that gives each entry a level: one byte that its cost is not below.

From codes that is certain, and from sketches likely. The pass multiplies bytes and finds no rolls,
so it has far less to compute than an exact one.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from coversieve.arrays import F32, I32, I64, U8, Array, Bool
from coversieve.kernels import simd
from coversieve.kernels.gemm_int16 import on_cache_line
from coversieve.kernels.jit import inlined, kernel
from coversieve.models.code import BANDS, HUB_UNIT, WORDS
from coversieve.models.descriptor import CHANNELS
from coversieve.models.sketch import (
    CODE_QUADS,
    LINES,
    LINES_PER_BAND,
    MASKS,
    QUAD,
    SHIFTS,
    SKETCH_QUADS,
    Quads,
)
from coversieve.reject.progression.entries import TILE, Source, Wanted
from coversieve.reject.progression.exact import Probes, Sums
from coversieve.store.segment import BLOCK
from coversieve.track import PITCHES

UNWANTED = 255
_LOWEST_COST = -0.9
_LEVELS_PER_COST = 200
# More than float32 rounding can take from a cost.
_ROUNDING = 2e-5
# How many standard deviations of a sketch's error are taken off its estimate.
_DEVIATIONS = 1.5

_LINE = 2 * BLOCK
"""The words in a cache line."""
_WIDTH = TILE * BLOCK
_TILES_AHEAD = 2
_SINE = np.float32(3**0.5 / 2)


class _Weights(NamedTuple):
    """For each query, what turns an entry's bytes into its level."""

    factors: Array
    """(query, band, quad, part, 4) signed bytes."""
    sums: I32
    """(query, band, part): the product with bytes that are all 0."""
    gains: F32
    offsets: F32


def levels_of(source: Source, wanted: Wanted, probes: Probes) -> U8:
    """(query, 16 × place in `wanted.firsts`)."""
    weights = _weights(source.quads, probes)
    levels = np.empty((len(probes.pairs), len(wanted.firsts) * BLOCK), np.uint8)
    wanted.scan(partial(_scan, source.addresses, source.words, *wanted, weights, levels))
    return levels


@kernel
def level_of(cost: float) -> int:
    return int(min(max((cost - _LOWEST_COST) * _LEVELS_PER_COST, 0), UNWANTED - 1))


@kernel
def _weights(quads: Quads, probes: Probes) -> _Weights:
    queries, count = len(probes.pairs), quads.values.shape[1]
    factors = np.empty((queries, BANDS, count, 2, QUAD), np.int8)
    sums, gains = np.empty((queries, BANDS, 2), np.int32), np.empty(queries, np.float32)
    offsets, own = np.empty(queries, np.float32), np.empty((BANDS, count, 2, QUAD))
    for query, pairs in enumerate(probes.pairs):
        # A code's largest value is 127, so for whole codes the unit is 1 and nothing is rounded.
        unit = 1e-30
        for band, quad, part, byte in np.ndindex(own.shape):
            place = quads.values[band, quad, byte]
            own[band, quad, part, byte] = value = pairs[place // 2, part, place % 2]
            unit = max(unit, abs(value) * quads.slopes[band, quad, byte] / 127)
        for band, part in np.ndindex(BANDS, 2):
            total = 0.0
            for quad, byte in np.ndindex(count, QUAD):
                in_units = own[band, quad, part, byte] / unit
                factor = np.rint(in_units * quads.slopes[band, quad, byte])
                factors[query, band, quad, part, byte] = factor
                total += in_units * quads.middles[band, quad, byte] - 128 * factor
            sums[query, band, part] = np.rint(total)
        variance = 0.0
        for place, error in enumerate(quads.errors):
            # The real part's pair has the query's own values, but in the first band only one.
            part = place % 2 if place < 2 * CHANNELS else 0
            variance += error * float(pairs[place // 2, part, place % 2]) ** 2
        margin = _ROUNDING + _DEVIATIONS * probes.scales[query] * np.sqrt(variance)
        gains[query] = unit * probes.scales[query] * quads.scale_unit * _LEVELS_PER_COST
        offsets[query] = (-_LOWEST_COST - margin) * _LEVELS_PER_COST
    return _Weights(factors, sums, gains, offsets)


@inlined
def _unpack_codes(address: int, block: int, tile: I32) -> None:
    """Copy a block's bytes to the tile, unsigned, and with four of one entry side by side."""
    codes = simd.words_at(address)
    for band in range(BANDS):
        for quad in range(CODE_QUADS):
            at = (band * CHANNELS + 2 * quad) * BLOCK
            low = simd.convert(simd.load(codes, at, np.uint16, BLOCK), np.int32)
            high = simd.convert(simd.load(codes, at + BLOCK, np.uint16, BLOCK), np.int32)
            at = ((band * CODE_QUADS + quad) * TILE + block) * BLOCK
            simd.store(tile, at, (low | high << 16) ^ 0x80808080)


@inlined
def _quads(own: I64, tile: I32, sketched: bool, band: int, quad: int, block: int) -> simd.Vector:
    if not sketched:
        return simd.load(tile, ((band * CODE_QUADS + quad) * TILE + block) * BLOCK, np.int32, BLOCK)
    at = (band * LINES_PER_BAND + LINES[quad]) * _LINE
    return simd.load(simd.words_at(own[block]), at, np.int32, BLOCK) << SHIFTS[quad] & MASKS[quad]


@inlined
def _int_at(array: Array, position: int) -> int:
    value: int = simd.lane(simd.load(array, position, np.int32, 1), 0)
    return value


@inlined
def _add(sums: Sums, quads: simd.Vector, real: int, imaginary: int) -> Sums:
    real_sums = simd.add_quad_products(sums[0], quads, real)
    return real_sums, simd.add_quad_products(sums[1], quads, imaginary)


@inlined
def _multiply_band(
    own: I64, tile: I32, sketched: bool, weights: _Weights, query: int, band: int, products: F32
) -> None:
    """Both parts of the band's inner product, for the blocks at the addresses in `own`."""
    count, at = SKETCH_QUADS if sketched else CODE_QUADS, 2 * (query * BANDS + band)
    a = b = c = d = (
        simd.splat(_int_at(weights.sums, at), np.int32, BLOCK),
        simd.splat(_int_at(weights.sums, at + 1), np.int32, BLOCK),
    )
    for quad in range(count):
        real = _int_at(weights.factors, (at * count + 2 * quad) * QUAD)
        imaginary = _int_at(weights.factors, (at * count + 2 * quad + 1) * QUAD)
        a = _add(a, _quads(own, tile, sketched, band, quad, 0), real, imaginary)
        b = _add(b, _quads(own, tile, sketched, band, quad, 1), real, imaginary)
        c = _add(c, _quads(own, tile, sketched, band, quad, 2), real, imaginary)
        d = _add(d, _quads(own, tile, sketched, band, quad, 3), real, imaginary)
    _store(products, 0, band, a)
    _store(products, 1, band, b)
    _store(products, 2, band, c)
    _store(products, 3, band, d)


@inlined
def _store(products: F32, block: int, band: int, sums: Sums) -> None:
    at = (block * PITCHES + 2 * band) * BLOCK
    simd.store(products, at, simd.convert(sums[0], np.float32))
    simd.store(products, at + BLOCK, simd.convert(sums[1], np.float32))


@inlined
def _band(products: F32, block: int, band: int) -> tuple[simd.Vector, simd.Vector]:
    at = (block * PITCHES + 2 * band) * BLOCK
    real = simd.load(products, at, np.float32, BLOCK)
    return real, simd.load(products, at + BLOCK, np.float32, BLOCK)


@inlined
def _either(even: simd.Vector, odd: simd.Vector) -> simd.Vector:
    """The better of a roll and the one half an octave away, which negates the odd frequencies."""
    return even + simd.reinterpret(simd.reinterpret(odd, np.int32) & 0x7FFFFFFF, np.float32)


@inlined
def _best_product(products: F32, block: int) -> simd.Vector:
    """The largest of the 12 values of the inverse Fourier transform. Numbers are frequencies."""
    (re0, re6), (re2, im2) = _band(products, block, 0), _band(products, block, 1)
    (re4, im4), (re1, im1) = _band(products, block, 2), _band(products, block, 3)
    (re3, im3), (re5, im5) = _band(products, block, 4), _band(products, block, 5)

    even, odd, flat = re2 + re4, re1 + re5, re0 + re6
    even_middle, even_swing = flat - even * 0.5, (im2 - im4) * _SINE
    odd_middle, odd_swing = odd * 0.5 - re3, (im1 - im5) * _SINE
    rolls_2_and_4 = simd.maximum(
        _either(even_middle - even_swing, odd_middle - odd_swing),
        _either(even_middle + even_swing, odd_middle + odd_swing),
    )
    best = simd.maximum(_either(flat + even, odd + re3), rolls_2_and_4)

    even, odd, flat = re2 - re4, im1 + im5, re0 - re6
    even_middle, even_swing = flat + even * 0.5, (im2 + im4) * _SINE
    odd_middle, odd_swing = odd * 0.5 + im3, (re1 - re5) * _SINE
    rolls_1_and_5 = simd.maximum(
        _either(even_middle - even_swing, odd_middle - odd_swing),
        _either(even_middle + even_swing, odd_middle + odd_swing),
    )
    return simd.maximum(best, simd.maximum(_either(flat - even, odd - im3), rolls_1_and_5))


@inlined
def _send_for(addresses: I64, first_line: int, lines: int) -> None:
    for line in range(first_line, first_line + lines):
        for block in range(TILE):
            simd.prefetch(simd.words_at(addresses[block]), line * _LINE)


@inlined
def _levels(
    address: int, words: int, product: simd.Vector, gain: float, offset: float
) -> simd.Vector:
    scale = simd.load(simd.words_at(address), (words - 2) * BLOCK, np.int16, BLOCK)
    hub = simd.load(simd.words_at(address), (words - 1) * BLOCK, np.int16, BLOCK)
    level = simd.convert(hub, np.float32) * (HUB_UNIT * _LEVELS_PER_COST) + offset
    level -= product * (simd.convert(scale, np.float32) * gain)
    level = simd.minimum(simd.maximum(level, 0), UNWANTED - 1)
    return simd.convert(simd.convert(level, np.int32), np.uint8)


@kernel
def _scan(
    addresses: I64,
    words: int,
    wanted: Bool,
    firsts: I64,
    weights: _Weights,
    levels: U8,
    start: int,
    stop: int,
) -> None:
    tile = on_cache_line(BANDS * CODE_QUADS * _WIDTH)
    products = on_cache_line(PITCHES * _WIDTH).view(np.float32)
    own, coming = np.empty(TILE, np.int64), np.empty(TILE, np.int64)
    lines_per_query = -(-words // 2 // len(levels))
    for place in range(start, stop, TILE):
        for block in range(TILE):
            own[block] = addresses[firsts[place + block] // BLOCK]
            later = firsts[min(place + _TILES_AHEAD * TILE + block, stop - 1)]
            coming[block] = addresses[later // BLOCK]
            if words == WORDS:
                _unpack_codes(own[block], block, tile)
        for query in range(len(levels)):
            at = query * levels.shape[1] + place * BLOCK
            simd.prefetch(levels, at + _TILES_AHEAD * _WIDTH)
            # The coming blocks are sent for a little at a time, so that memory never stands idle.
            if words == WORDS:
                _send_for(coming, query * lines_per_query, lines_per_query)
                for band in range(BANDS):
                    _multiply_band(own, tile, False, weights, query, band, products)
            else:
                for band in range(BANDS):
                    _send_for(coming, band * LINES_PER_BAND, LINES_PER_BAND)
                    _multiply_band(own, tile, True, weights, query, band, products)
                _send_for(coming, BANDS * LINES_PER_BAND, 1)
            gain, offset = weights.gains[query], weights.offsets[query]
            for block in range(TILE):
                found = _levels(own[block], words, _best_product(products, block), gain, offset)
                unwanted = simd.load(wanted, firsts[place + block], np.uint8, BLOCK) - 1
                simd.store(levels, at + block * BLOCK, found | unwanted)
