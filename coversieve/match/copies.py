"""Tells a copy of a recording from another performance, however faithful.

A copy keeps one time offset throughout, and agrees frame by frame. The offset is sought afresh,
since the best alignment of an excerpt may lie on a repeat of its passage.
"""

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.arrays import F32, U8
from coversieve.kernels.jit import kernel
from coversieve.track import PITCHES

LEAST_CORRELATION = 0.85
_LEAST_FRAMES = 20
# Below this variance of a pitch, in bytes squared, a drone has only rounding to agree on.
_STEADY_VARIANCE = 25
_SIZE_STEP = 256


def as_copy(query: U8, track: U8, transposition: int) -> Alignment | None:
    """If the two are one recording: their whole overlap, scored by its correlation."""
    correlation, lag = agreement(np.roll(query, transposition, axis=1), track)
    if correlation < LEAST_CORRELATION:
        return None
    return Alignment.at_lag(lag, (len(query), len(track)), correlation, transposition)


def agreement(query: U8, track: U8) -> tuple[float, int]:
    """The correlation of two tracks in one key at their best lag, and that lag in frames."""
    size = -(-(len(query) + len(track)) // _SIZE_STEP) * _SIZE_STEP
    pair = [_movements(chroma, size) for chroma in (query, track)]
    spectra = np.fft.rfft(pair)
    by_lag = np.fft.irfft((spectra[0].conj() * spectra[1]).sum(axis=0))
    peak = int(by_lag.argmax())
    lag = peak if peak < len(track) else peak - size
    # A cut rarely falls on the edge of a frame, so also try half a frame to either side.
    halves = (2 * lag - 1, 2 * lag, 2 * lag + 1)
    return max(_correlation(pair[0], pair[1], each) for each in halves), lag


@kernel
def _movements(chroma: U8, size: int) -> F32:
    """(12, size): centred frames less their mean. Frames with no pitch stay zero."""
    out = np.zeros((PITCHES, size), np.float32)
    mean, pitched = np.zeros(PITCHES, np.float32), np.zeros(len(chroma), np.float32)
    for frame in range(len(chroma)):
        total = 0
        for pitch in range(PITCHES):
            total += chroma[frame, pitch]
        for pitch in range(PITCHES):
            out[pitch, frame] = value = chroma[frame, pitch] - np.float32(total / PITCHES)
            mean[pitch] += value
            pitched[frame] = max(pitched[frame], value != 0)
    mean /= max(pitched.sum(), 1)
    for pitch in range(PITCHES):
        for frame in range(len(chroma)):
            out[pitch, frame] -= mean[pitch] * pitched[frame]
    return out


@kernel
def _correlation(query: F32, track: F32, half_frames: int) -> float:
    """Over the frames where both sound, which must be half of those of the shorter or more."""
    lag, halfway = half_frames // 2, half_frames % 2
    sounds = [(frames[0] != 0) | (frames[1] != 0) for frames in (query, track)]
    start, stop = max(-lag, 0), query.shape[1] - max(lag + 1, 0)
    shared = np.flatnonzero(sounds[0][start:stop] & sounds[1][start + lag : stop + lag]) + start
    count = len(shared)
    if count < max(_LEAST_FRAMES, min(sounds[0].sum(), sounds[1].sum()) // 2):
        return 0.0
    xy = xx = yy = 0.0
    for pitch in range(PITCHES):
        x_sum = y_sum = 0.0
        for frame in shared:
            x = query[pitch, frame]
            y = (track[pitch, frame + lag] + track[pitch, frame + lag + halfway]) * 0.5
            x_sum, y_sum, xy, xx, yy = x_sum + x, y_sum + y, xy + x * y, xx + x * x, yy + y * y
        xy -= x_sum * y_sum / count
        xx -= x_sum * x_sum / count
        yy -= y_sum * y_sum / count
    floor = PITCHES * count * _STEADY_VARIANCE
    return float(xy / np.sqrt(max(xx, floor) * max(yy, floor)))
