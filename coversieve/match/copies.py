"""Tells a copy of a recording from another performance, however faithful.

A copy keeps one time offset throughout, and agrees frame by frame.
"""

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.arrays import F32, U8
from coversieve.kernels.jit import kernel
from coversieve.track import PITCHES

LEAST_CORRELATION = 0.9
_LEAST_FRAMES = 20
_LAGS_AROUND = 2
# Below this variance of a pitch, in bytes squared, a drone has only rounding to agree on.
_STEADY_VARIANCE = 25


def as_copy(query: U8, track: U8, alignment: Alignment) -> Alignment | None:
    """If the two are one recording at about the alignment's offset: their whole overlap."""
    correlation, lag = agreement(query, track, alignment)
    if correlation < LEAST_CORRELATION:
        return None
    frames = np.arange(max(-lag, 0), min(len(query), len(track) - lag), dtype=np.int32)
    path = np.stack([frames, frames + lag], axis=1)
    return Alignment.along(path, alignment.score, alignment.transposition)


def agreement(query: U8, track: U8, alignment: Alignment) -> tuple[float, int]:
    """The best correlation of whole overlaps near the alignment's offset, and the lag of it."""
    if not len(alignment.path):
        return 0.0, 0
    lags = np.sort(alignment.path[:, 1] - alignment.path[:, 0])
    rolled = np.roll(query, alignment.transposition, axis=1)
    middle = int(lags[len(lags) // 2])
    return _best_lag(rolled.astype(np.float32), track.astype(np.float32), middle)


@kernel
def _best_lag(query: F32, track: F32, middle: int) -> tuple[float, int]:
    best, best_lag = 0.0, middle
    needed = max(_LEAST_FRAMES, min(len(query), len(track)) // 2)
    for frames in (query, track):
        for frame in range(len(frames)):
            frames[frame] -= frames[frame].mean()
    for lag in range(middle - _LAGS_AROUND, middle + _LAGS_AROUND + 1):
        start, stop = max(-lag, 0), min(len(query), len(track) - lag) - 1
        if stop - start >= needed:
            # A cut rarely falls on the edge of a frame, so also try half a frame further.
            for halfway in range(2):
                correlation = _correlation(query[start : stop + 1], track[start + lag :], halfway)
                if correlation > best:
                    best, best_lag = correlation, lag
    return best, best_lag


@kernel
def _correlation(query: F32, track: F32, halfway: int) -> float:
    """Of the two tracks' movements about their own mean chords."""
    count = len(query) - 1
    sums = np.zeros((5, PITCHES))
    for frame in range(count):
        for pitch in range(PITCHES):
            x = query[frame, pitch]
            y = (track[frame, pitch] + track[frame + halfway, pitch]) * 0.5
            sums[0, pitch] += x
            sums[1, pitch] += y
            sums[2, pitch] += x * x
            sums[3, pitch] += y * y
            sums[4, pitch] += x * y
    xy, xx, yy = 0.0, 0.0, 0.0
    for x, y, x2, y2, product in sums.T / count:
        xy, xx, yy = xy + product - x * y, xx + x2 - x * x, yy + y2 - y * y
    floor = PITCHES * _STEADY_VARIANCE
    return float(xy / np.sqrt(max(xx, floor) * max(yy, floor)))
