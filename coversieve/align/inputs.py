"""Checking a matcher's chroma, and bringing two tracks to one key."""

import numpy as np

from coversieve.arrays import F32, Array
from coversieve.errors import InputError
from coversieve.track import PITCHES

LANES = 16
"""Frames that a kernel takes at a time."""

_ROLLS = (np.arange(PITCHES) - np.arange(PITCHES)[:, None]) % PITCHES


def as_chroma(chroma: Array, name: str) -> F32:
    frames = np.ascontiguousarray(chroma, dtype=np.float32)
    if frames.ndim != 2 or frames.shape[1] != PITCHES or not len(frames):
        raise InputError(f"The {name} has shape {frames.shape}; give frames × {PITCHES} chroma.")
    if not (frames.min() >= 0 and frames.max() < 1e15):
        raise InputError(f"The {name} holds negative, NaN or huge values; give plain chroma.")
    return frames


def optimal_transposition(query: Array, reference: Array) -> int:
    """Semitones to roll the query up, by the two tracks' total chroma (the OTI).

    The papers roll the reference the other way, and on a tie take the least such roll.
    """
    totals = [np.ones(len(chroma)) @ chroma for chroma in (query, reference)]
    return -int(np.argmax(totals[1][_ROLLS] @ totals[0])) % PITCHES


def by_pitch(chroma: F32) -> F32:
    """(12, frames), padded with silence to a multiple of `LANES` frames."""
    columns = np.zeros((PITCHES, len(chroma) + -len(chroma) % LANES), np.float32)
    columns[:, : len(chroma)] = chroma.T
    return columns
