"""Brings chroma of any rate, layout and scale to the stored form."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from coversieve.arrays import F64, U8
from coversieve.audio.bins import as_energies, bin_count
from coversieve.errors import InputError
from coversieve.kernels.jit import kernel
from coversieve.lyrics import Lyrics
from coversieve.options import ArrayOptions, Layout, Scale, checked
from coversieve.track import FRAME_RATE, MAX_DURATION, PITCHES, ChromaKind, Track
from coversieve.vector import Vector

MAX_SOURCE_FRAMES = 4_000_000
"""Six hours at 185 frames a second."""
NUMBER_KINDS = "buif"
"""Of NumPy's types."""

# 22050 / 10240 frames a second is the stored rate, and resampling it would only blur it.
_SAME_RATE = 1e-3
_NEGLIGIBLE_OVERLAP = 1e-6


def from_chroma(
    chroma: ArrayLike,
    *,
    frame_rate: float | None = None,
    frame_times: ArrayLike | None = None,
    duration: float | None = None,
    tempo: float | None = None,
    first_pitch: str = "C",
    kind: ChromaKind | str = ChromaKind.UNSPECIFIED,
    layout: Layout | None = None,
    scale: Scale | None = None,
    lyrics: str | None = None,
    lyrics_times: Sequence[float] | None = None,
    vector: ArrayLike | None = None,
) -> Track:
    """Make a track of a (frames, 12) or (12, frames) array of energies.

    The time axis is `frame_times` (each frame's start, in seconds), else `frame_rate`, else
    the frames spread over `duration`. A 12 × 12 array is taken as (frames, 12). A tempo of 0
    means unknown. Channels may come first, and there may be 36 bins; `layout` says what other
    numbers of bins are, and `scale` what negative values are. `lyrics_times` are the seconds at
    which the lines of `lyrics` begin. `vector` is an embedding of your own.
    """
    given = {"frame_rate": frame_rate, "duration": duration, "first_pitch": first_pitch}
    options = checked(ArrayOptions, given | {"kind": kind, "layout": layout, "scale": scale})
    array = _as_numbers(chroma, "chroma")
    check_shape(array.shape)
    frames, first_bin = as_energies(array, options)
    edges = _frame_edges(len(frames), frame_times, options)
    if edges[-1] > MAX_DURATION:
        raise InputError(
            f"The chroma spans {edges[-1]:,.0f} s, past the limit of {MAX_DURATION:,} s. "
            "Check the frame rate, or split the recording."
        )
    stored_rate = FRAME_RATE
    if frame_times is None and abs(len(frames) / edges[-1] / FRAME_RATE - 1) < _SAME_RATE:
        stored_rate = len(frames) / edges[-1]
    stored = _resample(frames, edges * stored_rate, first_bin)
    if not stored.any():
        raise InputError("The chroma is silent: every frame is zero. Compute it again from sound.")
    seconds, words = options.duration or float(edges[-1]), Lyrics.parse(lyrics or "")
    words, own = words and words.timed(lyrics_times), None if vector is None else Vector.of(vector)
    return Track(stored, seconds, tempo or None, options.kind, lyrics=words, vector=own)


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse an array by its shape alone, so that a reader need not load it first."""
    if not bin_count(shape):
        raise InputError(f"The array has shape {shape}; give chroma as frames × 12 or 12 × frames.")
    if 0 in shape:
        raise InputError("The chroma is empty; give at least one frame.")
    if max(shape) > MAX_SOURCE_FRAMES:
        raise InputError(
            f"The chroma has {max(shape):,} frames, past the limit of {MAX_SOURCE_FRAMES:,}. "
            "Average neighbouring frames, or split the recording."
        )


def _as_numbers(values: ArrayLike, name: str) -> F64:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of the {name} differ in length; make them equal.") from None
    if array.dtype.kind not in NUMBER_KINDS:
        raise InputError(f"The {name} must be real numbers, not {array.dtype}.")
    return array.astype(np.float64, copy=False)


def _frame_edges(count: int, frame_times: ArrayLike | None, options: ArrayOptions) -> F64:
    """The second at which each frame starts, then that at which the last one ends."""
    if frame_times is None:
        seconds = count / options.frame_rate if options.frame_rate else options.duration
        if seconds is None:
            raise InputError(
                "The chroma has no time axis. Give its frame rate (--frame-rate), its frame "
                "times or its duration."
            )
        return np.arange(count + 1, dtype=np.float64) * min(max(seconds / count, 1e-9), 1e9)
    starts = _as_numbers(frame_times, "frame times")
    if starts.shape != (count,):
        raise InputError(f"There are {starts.size} frame times for {count} frames; give one each.")
    if not (0 <= starts[0] <= starts[-1] < math.inf and (starts[1:] >= starts[:-1]).all()):
        raise InputError("The frame times must be finite seconds from 0 that never fall; fix them.")
    last = float(starts[-1])
    if options.duration and options.duration > last:
        return np.append(starts, options.duration)
    step = (last - float(starts[0])) / max(count - 1, 1)
    return np.append(starts, last + max(step or 1 / FRAME_RATE, 1e-3))


@kernel
def _resample(frames: F64, edges: F64, first_pitch: int) -> U8:
    """Mix source frames by their overlap with each stored frame; `edges` counts the latter."""
    count = max(1, int(edges[-1] + 0.5))
    stored = np.zeros((count, PITCHES), np.uint8)
    mix = np.empty(PITCHES)
    first = 0
    for frame in range(count):
        while edges[first + 1] <= frame:
            first += 1
        mix[:] = 0
        # A track shorter than one stored frame still fills it.
        negligible = _NEGLIGIBLE_OVERLAP * min(1.0, edges[-1] / len(frames))
        for source in range(first, len(frames)):
            if edges[source] >= frame + 1:
                break
            overlap = min(edges[source + 1], frame + 1) - max(edges[source], frame)
            if overlap > negligible:
                for pitch in range(PITCHES):
                    mix[pitch] += overlap * max(frames[source, pitch], 0.0)
        peak = 0.0
        for pitch in range(PITCHES):
            peak = max(peak, mix[pitch])
        if peak > 0:
            for pitch in range(PITCHES):
                stored[frame, (pitch + first_pitch) % PITCHES] = int(mix[pitch] * 255 / peak + 0.5)
    return stored
