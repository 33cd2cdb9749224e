"""Finds the one offset and speed at which the frames of a track best agree with another's."""

import numpy as np

from coversieve.arrays import F32
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.track import PITCHES

MOST_DRIFT = 0.055
"""5% of speed either way, whichever of the two tracks has changed."""
LANES = 16
"""The width of a frame: its 12 pitches, and zeros."""

_PROBE = 480
"""Frames that vote for a line. The rest only refine it."""
_BLOCK = 12
"""Frames over which the most drift stays well within one frame."""
_LAGS = 64


@kernel
def best_line(short: F32, long: F32, middle: int) -> tuple[float, float, float]:
    """Frame i of `short` lies at `offset + i * speed` in `long`. Gives both, and the correlation.

    The frames around `middle` are tried at every offset and speed.
    """
    start = max(min(middle - _PROBE // 2, len(short) - _PROBE), 0)
    stop = min(start + _PROBE, len(short))
    offset, speed = _voted_line(short[start:stop], long)
    offset -= start * speed
    while True:
        offset, speed, correlation = _refined(short, long, start, stop, offset, speed)
        if stop - start == len(short):
            return offset, speed, correlation
        # A line that fits one stretch is still within a frame as far again to either side.
        start, stop = max(2 * start - stop, 0), min(2 * stop - start, len(short))


@kernel
def _block_products(probe: F32, long: F32, margin: int) -> F32:
    """(blocks of the probe, lags). At lag j a block begins at frame `j - margin - _BLOCK`."""
    lags = -(-(len(long) + _BLOCK) // _LAGS) * _LAGS
    planes = np.zeros((PITCHES, lags + _BLOCK), np.float32)
    for frame in range(len(long)):
        for pitch in range(PITCHES):
            planes[pitch, frame + _BLOCK] = long[frame, pitch]
    blocks = -(-len(probe) // _BLOCK)
    # Two blocks share each load, so there is room for an even number.
    frames = np.zeros(((blocks + blocks % 2) * _BLOCK, LANES), np.float32)
    frames[: len(probe)] = probe
    width = lags + 2 * margin + _LAGS
    products = np.zeros((blocks + blocks % 2, width), np.float32)
    for lag in range(0, lags, _LAGS):
        for block in range(0, blocks, 2):
            first = second = simd.splat(0, np.float32, _LAGS)
            for pitch in range(PITCHES):
                for frame in range(_BLOCK):
                    at = pitch * planes.shape[1] + lag + frame
                    values = simd.load(planes, at, np.float32, _LAGS)
                    first += values * frames[block * _BLOCK + frame, pitch]
                    second += values * frames[(block + 1) * _BLOCK + frame, pitch]
            simd.store(products, block * width + margin + lag, first)
            simd.store(products, (block + 1) * width + margin + lag, second)
    return products[:blocks]


@kernel
def _voted_line(probe: F32, long: F32) -> tuple[float, float]:
    """The line along which the blocks' products add up to most, to about half a frame."""
    margin = round(len(probe) * (1 + MOST_DRIFT)) + _BLOCK
    products = _block_products(probe, long, margin)
    blocks, width = products.shape
    most, line, votes = np.float32(0), (0.0, 1.0), np.empty(_LAGS, np.float32)
    starts = np.empty(blocks, np.int64)
    for attempt in range(2 * round(MOST_DRIFT * len(probe)) + 1):
        # Outwards from the same speed, which so wins a tie.
        speed = 1 + (attempt + 1) // 2 * (-1) ** attempt / len(probe)
        for block in range(blocks):
            starts[block] = block * width + round((block + 0.5) * _BLOCK * speed - _BLOCK / 2)
        for lag in range(0, width - margin - _LAGS, _LAGS):
            total = simd.splat(0, np.float32, _LAGS)
            for start in starts:
                total += simd.load(products, start + lag, np.float32, _LAGS)
            if ~simd.bits_at_most(total, most):
                simd.store(votes, 0, total)
                most, line = votes.max(), (float(lag + votes.argmax() - margin - _BLOCK), speed)
    return line


@kernel
def _refined(
    short: F32, long: F32, start: int, stop: int, offset: float, speed: float
) -> tuple[float, float, float]:
    """Move the two ends of the line over these frames, for as long as that raises correlation."""
    best, length = _correlation(short, long, start, stop, offset, speed), stop - start
    for step in (0.5, 0.5, 0.25, 0.125):
        before = offset + start * speed, speed
        for first in (0.0, -step, step):
            for last in (0.0, -step, step):
                pace = before[1] + (last - first) / length
                begin = before[0] + first - start * pace
                correlation = _correlation(short, long, start, stop, begin, pace)
                if correlation > best:
                    best, offset, speed = correlation, begin, pace
    return offset, speed, best


@inlined
def _correlation(
    short: F32, long: F32, start: int, stop: int, offset: float, speed: float
) -> float:
    xy = xx = yy = simd.splat(0, np.float32, LANES)
    for frame in range(start, stop):
        place = offset + frame * speed
        if 0 <= place < len(long) - 1:
            x = simd.load(short, frame * LANES, np.float32, LANES)
            at, share = int(place) * LANES, place - int(place)
            y = simd.load(long, at, np.float32, LANES)
            y += (simd.load(long, at + LANES, np.float32, LANES) - y) * share
            xy, xx, yy = xy + x * y, xx + x * x, yy + y * y
    return float(simd.total(xy) / np.sqrt(float(simd.total(xx)) * simd.total(yy) + 1))
