"""Which pitches follow which, over lags of up to 15 s: a view of chord order with no weights.

It cannot overfit, and so keeps detail that the network learns to ignore.
"""

import numpy as np

from coversieve.arrays import F32, I64
from coversieve.kernels.jit import kernel
from coversieve.kernels.simd import load, splat, store, total
from coversieve.track import PITCHES

_LANES = 32
_POWER = 0.7
"""Below 1, so that a much repeated progression does not drown the others."""


def unit(values: F32) -> F32:
    """The same direction with length 1, unless the values are mere rounding error."""
    return values / np.float32(max(np.sqrt(np.square(values).sum()), 1e-6))


def lagged_covariances(pitches: F32, lags: I64) -> F32:
    """(12, 12 × lags) features of (12, frames) values; the first axis rolls with the music.

    Each row of `lags` is a lag and the width of a Hann smoothing window, both in frames.
    """
    sums = _products(np.ascontiguousarray(pitches), lags)
    return unit(np.copysign(np.abs(sums) ** _POWER, sums))


@kernel
def _products(pitches: F32, lags: I64) -> F32:
    frames = pitches.shape[1]
    margin, length = 0, frames + _LANES
    for index in range(len(lags)):
        margin = max(margin, lags[index, 0], lags[index, 1])
    length += 2 * margin
    padded = np.zeros((PITCHES, length), np.float32)
    for pitch in range(PITCHES):
        for frame in range(frames):
            padded[pitch, margin + frame] = pitches[pitch, frame]
    smooth = np.empty((PITCHES, length), np.float32)
    window = np.empty(margin, np.float32)
    sums = np.empty((PITCHES, PITCHES * len(lags)), np.float32)
    for index in range(len(lags)):
        lag, width = lags[index, 0], lags[index, 1]
        for tap in range(width):
            window[tap] = (1 - np.cos(2 * np.pi * (tap + 1) / (width + 1))) / (width + 1)
        for pitch in range(PITCHES):
            for at in range(pitch * length, pitch * length + frames, _LANES):
                values = splat(0, np.float32, _LANES)
                for tap in range(width):
                    values += (
                        load(padded, at + margin + tap - width // 2, np.float32, _LANES)
                        * window[tap]
                    )
                store(smooth, at, values)
            smooth[pitch, frames:] = 0
        for root in range(PITCHES):
            for interval in range(PITCHES):
                later = (root + interval) % PITCHES * length + lag
                values = splat(0, np.float32, _LANES)
                for frame in range(0, frames, _LANES):
                    first = load(smooth, root * length + frame, np.float32, _LANES)
                    values += first * load(smooth, later + frame, np.float32, _LANES)
                sums[root, index * PITCHES + interval] = total(values)
    return sums
