"""Qmax (Serrà, Serra and Andrzejak, 2009), exact, with Essentia's default settings.

Two windows of frames match if each is among the other's nearest. No distance matrix is held: a row
is computed when needed, and the columns' limits are the rows' limits with the tracks swapped.
"""

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.align.inputs import LANES, as_chroma, by_pitch, optimal_transposition
from coversieve.align.local import Gaps, best_path, highest_bits
from coversieve.arrays import F32, I32
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.track import PITCHES

WINDOW = 9
NEAREST_SHARE = 0.095
_GAPS = Gaps(opening=0.5, extension=0.5)
_NEVER = -1


def align(query: F32, reference: F32) -> Alignment:
    """Align (frames, 12) chroma. The score is Qmax over the root of the reference's windows."""
    query, reference = as_chroma(query, "query"), as_chroma(reference, "reference")
    return align_transposed(query, reference, optimal_transposition(query, reference))


def align_transposed(query: F32, reference: F32, transposition: int) -> Alignment:
    """With the key given, swapping the tracks changes only the divisor of the score."""
    rows, columns = len(query) - WINDOW + 1, len(reference) - WINDOW + 1
    if min(rows, columns) < 1:
        return Alignment.along(np.zeros((0, 2), np.int32), 0, transposition)
    query = np.roll(query, transposition, axis=1)
    limits = _limits(reference, by_pitch(query), rows)
    pitches = by_pitch(reference)
    total, path = best_path(
        lambda first, out: _gains(query[first:], pitches, limits, out), rows, columns, _GAPS
    )
    return Alignment.along(path, total / columns**0.5, transposition, window=WINDOW)


@inlined
def _frame_distances(frame: F32, pitches: F32, out: F32) -> None:
    width = pitches.shape[1]
    for j in range(0, width, LANES):
        total = simd.splat(0, np.float32, LANES)
        for pitch in range(PITCHES):
            gap = simd.load(pitches, pitch * width + j, np.float32, LANES) - frame[pitch]
            total += gap * gap
        simd.store(out, j, total)


@kernel
def _window_distances(frames: F32, row: int, pitches: F32, recent: F32, out: F32) -> None:
    """Squared distances from one window to all; `recent` carries over from the row before.

    Sums run in the same order whichever track gives the rows, so both ways agree to the bit.
    """
    for frame in range(row + WINDOW - 1 if row else 0, row + WINDOW):
        _frame_distances(frames[frame], pitches, recent[frame % WINDOW])
    width, oldest = recent.shape[1], row % WINDOW
    for j in range(0, pitches.shape[1], LANES):
        total = simd.splat(0, np.float32, LANES)
        for step in range(WINDOW):
            start = (oldest + step) % WINDOW * width + step
            total += simd.load(recent, start + j, np.float32, LANES)
        simd.store(out, j, total)


@inlined
def _count_within(bits: I32, limit: int) -> int:
    count = np.int32(0)
    for j in range(len(bits)):
        count = np.int32(count + (bits[j] <= np.int32(limit)))
    return count  # type: ignore[return-value]


@kernel
def _limit(bits: I32, window: F32) -> int:
    """Float bits that admit the same distances as the row's quantile does, found by bisection.

    An interpolated quantile lies below the next distance, so only a count matters. A wholly silent
    window admits none, or the silence in any two tracks would match.
    """
    if not window.any():
        return _NEVER
    wanted = int((len(bits) - 1) * NEAREST_SHARE) + 1
    high = int(highest_bits(bits))
    # Each 2**23 halves the value, and the quantile is seldom below a 16th of the largest.
    low, probe = -1, max(high - (4 << 23), 0)
    while high - low > 1:
        count = _count_within(bits, probe)
        if count == wanted:
            return probe
        low, high = (probe, high) if count < wanted else (low, probe)
        probe = (low + high) // 2
    return high


@kernel
def _workspace(pitches: F32) -> tuple[F32, F32]:
    width = pitches.shape[1]
    return np.zeros((WINDOW, width + LANES), np.float32), np.empty(width, np.float32)


@kernel
def _limits(frames: F32, pitches: F32, columns: int) -> I32:
    recent, distances = _workspace(pitches)
    bits = distances[:columns].view(np.int32)
    limits = np.empty(len(frames) - WINDOW + 1, np.int32)
    for i in range(len(limits)):
        _window_distances(frames, i, pitches, recent, distances)
        limits[i] = _limit(bits, frames[i : i + WINDOW])
    return limits


@kernel
def _gains(frames: F32, pitches: F32, column_limits: I32, out: F32) -> None:
    recent, distances = _workspace(pitches)
    bits = distances[: len(column_limits)].view(np.int32)
    for i in range(len(out)):
        _window_distances(frames, i, pitches, recent, distances)
        limit = np.int32(_limit(bits, frames[i : i + WINDOW]))
        row = out[i]
        for j in range(len(bits)):
            row[j] = bits[j] <= min(limit, column_limits[j])
