"""Tells a copy of a recording from another performance, however faithful.

A copy keeps one time offset throughout, and agrees in the detail within its chords, which two
performances do not. The offset is sought afresh, since the best alignment of an excerpt may lie on
a repeat of its passage.
"""

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.arrays import F32, U8
from coversieve.kernels.jit import kernel
from coversieve.track import PITCHES

LEAST_CORRELATION = 0.7
_LEAST_FRAMES = 20
# Below this variance of a pitch, in bytes squared, a drone has only rounding to agree on.
_STEADY_VARIANCE = 25
_SIZE_STEP = 256
_REACH = 2


def as_copy(query: U8, track: U8, transposition: int) -> Alignment | None:
    """If the two are one recording: their whole overlap, scored by its correlation."""
    correlation, lag = agreement(np.roll(query, transposition, axis=1), track)
    if correlation < LEAST_CORRELATION:
        return None
    return Alignment.at_lag(lag, (len(query), len(track)), correlation, transposition)


def agreement(query: U8, track: U8) -> tuple[float, int]:
    """For two tracks in one key: the correlation of their detail at the best lag, and that lag."""
    size = -(-(len(query) + len(track)) // _SIZE_STEP) * _SIZE_STEP
    pair = [_detail(chroma, size) for chroma in (query, track)]
    spectra = np.fft.rfft(pair)
    by_lag = np.fft.irfft((spectra[0].conj() * spectra[1]).sum(axis=0))
    peak = int(by_lag.argmax())
    lag = peak if peak < len(track) else peak - size
    # A cut rarely falls on the edge of a frame, so also try half a frame to either side.
    halves = (2 * lag - 1, 2 * lag, 2 * lag + 1)
    return max(_correlation(pair[0], pair[1], each) for each in halves), lag


@kernel
def _detail(chroma: U8, size: int) -> F32:
    """(12, size): centred frames less the mean of those near. Frames with no pitch stay zero."""
    running, pitched = np.zeros((len(chroma) + 1, PITCHES), np.int32), np.zeros(len(chroma) + 1)
    for frame in range(len(chroma)):
        total, has_pitch = 0, False
        for pitch in range(PITCHES):
            total += chroma[frame, pitch]
            has_pitch |= chroma[frame, pitch] != chroma[frame, 0]
        for pitch in range(PITCHES):
            centred = PITCHES * np.int64(chroma[frame, pitch]) - total
            running[frame + 1, pitch] = running[frame, pitch] + centred
        pitched[frame + 1] = pitched[frame] + has_pitch
    out = np.zeros((PITCHES, size), np.float32)
    for frame in range(len(chroma)):
        if pitched[frame + 1] > pitched[frame]:
            start, stop = max(frame - _REACH, 0), min(frame + _REACH + 1, len(chroma))
            share = 1 / (pitched[stop] - pitched[start])
            for pitch in range(PITCHES):
                own = running[frame + 1, pitch] - running[frame, pitch]
                near = running[stop, pitch] - running[start, pitch]
                out[pitch, frame] = (own - near * share) * (1 / PITCHES)
    return out


@kernel
def _correlation(query: F32, track: F32, half_frames: int) -> float:
    """Over the frames where both have detail, if those are half of the shorter's or more."""
    lag, halfway = half_frames // 2, half_frames % 2
    sounds = [(frames[0] != 0) | (frames[1] != 0) for frames in (query, track)]
    start, stop = max(-lag, 0), query.shape[1] - max(lag + 1, 0)
    shared = np.flatnonzero(sounds[0][start:stop] & sounds[1][start + lag : stop + lag]) + start
    count = len(shared)
    if count < max(_LEAST_FRAMES, min(sounds[0].sum(), sounds[1].sum()) // 2):
        return 0.0
    xy = xx = yy = 0.0
    for pitch in range(PITCHES):
        for frame in shared:
            x = query[pitch, frame]
            y = (track[pitch, frame + lag] + track[pitch, frame + lag + halfway]) * 0.5
            xy, xx, yy = xy + x * y, xx + x * x, yy + y * y
    floor = PITCHES * count * _STEADY_VARIANCE
    return float(xy / np.sqrt(max(xx, floor) * max(yy, floor)))
