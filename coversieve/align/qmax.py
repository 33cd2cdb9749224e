"""Qmax (Serrà, Serra and Andrzejak, 2009), exact, with Essentia's default settings.

Two windows of frames match if each is among the other's nearest. No distance matrix is held: a row
is computed when needed, and the columns' limits are the rows' limits with the tracks swapped.
"""

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.align.inputs import LANES, as_chroma, by_pitch, optimal_transposition
from coversieve.align.local import Gaps, best_path
from coversieve.arrays import F32, I32, Bool
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.track import PITCHES

WINDOW = 9
NEAREST_SHARE = 0.095
_GAPS = Gaps(opening=0.5, extension=0.5)
# Floats of 0 or more order as their bits do, and 2**23 bits double a value.
_INFINITE_BITS = int(np.float32(np.inf).view(np.int32))
_FIRST_STRIDE = 1 << 20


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
    silent_rows, silent_columns = _silent_windows(query), _silent_windows(reference)

    def published(first: int, out: F32) -> None:
        _gains(query[first:], pitches, limits, out)

    def audible(first: int, out: F32) -> None:
        published(first, out)
        out[silent_rows[first : first + len(out)]] = out[:, silent_columns] = 0

    total, path = best_path(published, rows, columns, _GAPS)
    # As published, the silence in any two tracks matches. It may be part of a match, but not most.
    if 2 * np.sum(silent_rows[path[:, 0]] | silent_columns[path[:, 1]]) > len(path):
        total, path = best_path(audible, rows, columns, _GAPS)
    return Alignment.along(path, total / columns**0.5, transposition, window=WINDOW)


def _silent_windows(chroma: F32) -> Bool:
    levels = np.einsum("fp->f", chroma)
    return np.asarray(np.convolve(levels, np.ones(WINDOW), "valid") == 0)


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
def _count_above(distances: F32, limit: int) -> int:
    counts = simd.splat(0, np.int32, LANES)
    for j in range(0, len(distances), LANES):
        bits = simd.load(distances, j, np.int32, LANES)
        counts = simd.where_greater(bits, limit, counts + 1, counts)
    return int(simd.total(counts))


@kernel
def _limit(distances: F32, columns: int, guess: int) -> int:
    """Float bits that admit the same distances as the quantile of the first `columns` does.

    An interpolated quantile lies below the next distance, so only a count matters. The search
    widens from a guess, such as the limit of the row before, and then bisects.
    """
    distances[columns:] = np.inf
    wanted = int((columns - 1) * NEAREST_SHARE) + 1
    low, high, probe, stride = -1, _INFINITE_BITS, guess, _FIRST_STRIDE
    while high - low > 1:
        count = len(distances) - _count_above(distances, probe)
        if count == wanted:
            return probe
        if count < wanted:
            low, probe = probe, min(probe + stride, (probe + high) // 2)
        else:
            high, probe = probe, max(probe - stride, (low + probe) // 2)
        stride = min(2 * stride, _INFINITE_BITS)
    return high


@kernel
def _workspace(pitches: F32) -> tuple[F32, F32]:
    width = pitches.shape[1]
    return np.zeros((WINDOW, width + LANES), np.float32), np.empty(width, np.float32)


@kernel
def _limits(frames: F32, pitches: F32, columns: int) -> I32:
    recent, distances = _workspace(pitches)
    limits, limit = np.empty(len(frames) - WINDOW + 1, np.int32), 0
    for i in range(len(limits)):
        _window_distances(frames, i, pitches, recent, distances)
        limits[i] = limit = _limit(distances, columns, limit)
    return limits


@kernel
def _gains(frames: F32, pitches: F32, column_limits: I32, out: F32) -> None:
    recent, distances = _workspace(pitches)
    bits, limit = distances[: len(column_limits)].view(np.int32), 0
    for i in range(len(out)):
        _window_distances(frames, i, pitches, recent, distances)
        limit = _limit(distances, len(bits), limit)
        row = out[i]
        for j in range(len(bits)):
            row[j] = bits[j] <= min(np.int32(limit), column_limits[j])
