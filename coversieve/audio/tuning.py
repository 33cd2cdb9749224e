"""Finds the stretches of a recording that are each in one tuning, as the songs of a mix are."""

from itertools import pairwise

import numpy as np

from coversieve.arrays import F32, F64, I64
from coversieve.kernels.jit import kernel
from coversieve.track import ONE_SONG_FRAMES

STEPS = 10
"""Of a semitone, in which pitch is kept until its tuning is known."""
_TUNINGS = 20
_CHANGE = 8.0
"""Its price: about what half a minute of music gains by 15 cents."""


def tuned_stretches(octaves: F32) -> list[tuple[slice, float]]:
    """From (frames, 120) salience: some frames, and their semitones above A440, from -0.5 to 0.5.

    Each is a circular mean, since both ends are one tuning.
    """
    deviations = octaves.reshape(len(octaves), -1, STEPS).sum(axis=1, dtype=np.float64)
    turns = (deviations * np.exp(2j * np.pi * np.arange(STEPS) / STEPS)).sum(axis=1)
    changes = []
    if len(octaves) > ONE_SONG_FRAMES:
        shares = turns / deviations.sum(axis=1).clip(1e-9)
        fits = (shares[:, None] * np.exp(-2j * np.pi * np.arange(_TUNINGS) / _TUNINGS)).real
        changes = _changes(np.ascontiguousarray(fits)).tolist()
    stretches = (slice(*ends) for ends in pairwise([0, *changes, len(octaves)]))
    return [(each, float(np.angle(turns[each].sum())) / (2 * np.pi)) for each in stretches]


@kernel
def _changes(fits: F64) -> I64:
    """The frames at which the best path through (frames, tunings) changes its tuning."""
    totals, begun = np.zeros(fits.shape[1]), np.zeros(fits.shape[1], np.int64)
    last_change = np.zeros(len(fits) + 1, np.int64)
    for frame in range(len(fits)):
        changed = totals.max() - _CHANGE
        begun[totals < changed] = frame
        totals = np.maximum(totals, changed) + fits[frame]
        last_change[frame + 1] = begun[totals.argmax()]
    is_change, frame = np.zeros(len(fits), np.bool_), last_change[-1]
    while frame:
        is_change[frame], frame = True, last_change[frame]
    return np.flatnonzero(is_change)
