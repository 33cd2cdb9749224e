"""Dynamic programming local alignment (Serrà, Gómez, Herrera and Serra, 2008), on 12 bins.

Two frames match if no transposition makes them more alike than none does.
"""

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.align.inputs import LANES, as_chroma, by_pitch, optimal_transposition
from coversieve.align.local import Gaps, best_path
from coversieve.arrays import F32
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.track import PITCHES

# The paper's 1, -0.9, 0.5 and 0.7 in tenths, which floats add exactly.
_MATCH = 10.0
_MISMATCH = -9.0
_GAPS = Gaps(opening=5, extension=7)
_HALF = PITCHES // 2


def align(query: F32, reference: F32) -> Alignment:
    """Align (frames, 12) chroma. The score is the best total over the two lengths' sum."""
    query, reference = as_chroma(query, "query"), as_chroma(reference, "reference")
    return align_transposed(query, reference, optimal_transposition(query, reference))


def align_transposed(query: F32, reference: F32, transposition: int) -> Alignment:
    """With the key given, scaling a frame changes nothing, and neither does swapping the tracks."""
    rows = _halves(np.roll(query, transposition, axis=1))
    columns = by_pitch(_halves(reference))
    # The padding is silent, so it matches nothing and no path ends there.
    total, path = best_path(
        lambda first, out: _gains(rows[first:], columns, out), len(rows), columns.shape[1], _GAPS
    )
    return Alignment.along(path, total / _MATCH / (len(query) + len(reference)), transposition)


def _halves(chroma: F32) -> F32:
    """Sums, then differences, of pitches a tritone apart.

    Twice the correlation at a shift s below 6 is u + v, and at s + 6 it is u - v, where u is that
    of the sums and v that of the differences: all 12 shifts for half the products.
    """
    low, high = chroma[:, :_HALF], chroma[:, _HALF:]
    return np.concatenate([low + high, low - high], axis=1)


@inlined
def _correlate(rolled: F32, start: int, columns: F32, position: int) -> simd.Vector:
    width = columns.shape[1]
    total = simd.load(columns, position, np.float32, LANES) * rolled[start]
    for pitch in range(1, _HALF):
        column = simd.load(columns, position + pitch * width, np.float32, LANES)
        total += column * rolled[start + pitch]
    return total


@kernel
def _gains(rows: F32, columns: F32, out: F32) -> None:
    width = columns.shape[1]
    sums, differences = np.empty(PITCHES, np.float32), np.empty(PITCHES, np.float32)
    mismatch = simd.splat(_MISMATCH, np.float32, LANES)
    for i in range(len(out)):
        for pitch in range(_HALF):
            sums[pitch] = sums[pitch + _HALF] = rows[i, pitch]
            differences[pitch] = rows[i, pitch + _HALF]
            differences[pitch + _HALF] = -differences[pitch]
        for j in range(0, width, LANES):
            u = _correlate(sums, 0, columns, j)
            v = _correlate(differences, 0, columns, _HALF * width + j)
            unshifted, rival = u + v, u - v
            for shift in range(1, _HALF):
                u = _correlate(sums, shift, columns, j)
                v = _correlate(differences, shift, columns, _HALF * width + j)
                rival = simd.maximum(rival, simd.maximum(u + v, u - v))
            # Silence ties at every shift, and would otherwise match everything.
            audible = simd.where_greater(unshifted, 0, _MATCH, mismatch)
            simd.store(out, i * width + j, simd.where_greater(rival, unshifted, mismatch, audible))
