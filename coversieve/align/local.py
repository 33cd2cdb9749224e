"""Local alignment with steps (1, 1), (2, 1) and (1, 2), in bounded memory.

    H[i, j] = max(0, gain[i, j] + max over the three predecessors p of (H[p] - cost))

The cost is 0 where the gain is positive. Elsewhere it is `opening` after a predecessor that
gained and `extension` after one that did not. The first two rows and columns of H are 0.

Only one band of rows is held at a time, and the two rows of H before each band. The path is traced
back by computing its bands again.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coversieve.arrays import F32, I32
from coversieve.kernels.jit import inlined, kernel

Gains = Callable[[int, F32], None]
"""Fills (rows, columns) with the gains of the rows from the given one on."""

BAND_CELLS = 1 << 21
LEAST_BAND_ROWS = 256
_STEPS = ((1, 1), (2, 1), (1, 2))
_ZERO = np.float32(0)


class Gaps(NamedTuple):
    opening: float
    extension: float


def best_path(gains: Gains, rows: int, columns: int, gaps: Gaps) -> tuple[float, I32]:
    """The highest value of H, and the (steps, 2) cells that lead to it."""
    height = min(max(BAND_CELLS // max(columns, 1), LEAST_BAND_ROWS), rows - 2)
    if height < 1 or columns < 3:
        return 0.0, np.zeros((0, 2), np.int32)
    opening, extension = np.float32(gaps.opening), np.float32(gaps.extension)
    gain, total = np.empty((2, height + 2, columns), np.float32)
    total[:, :2] = 0
    entries = [np.zeros((2, columns), np.float32)]

    def compute(band: int) -> tuple[float, int, int]:
        held = min(height + 2, rows - band * height)
        total[:2] = entries[band]
        gains(band * height, gain[:held])
        return _accumulate(gain[:held], total, opening, extension)

    best, row, column = 0.0, 0, 0
    for band in range(-(-(rows - 2) // height)):
        peak, i, j = compute(band)
        entries.append(total[-2:].copy())
        if peak > best:
            best, row, column = peak, band * height + i, j

    pieces = [np.zeros((0, 2), np.int32)]
    while row >= 2:
        if (row - 2) // height != band:
            compute(band := (row - 2) // height)
        piece, row, column = _trace(gain, total, band * height, row, column, opening, extension)
        pieces.append(piece)
    return best, np.concatenate(pieces)[::-1].copy()


@inlined
def _after(total: float, gain: float, opening: np.float32, extension: np.float32) -> float:
    """What a predecessor is worth to a cell that gains nothing."""
    return total - (opening if gain > 0 else extension)  # type: ignore[return-value]


@kernel
def _accumulate(
    gain: F32, total: F32, opening: np.float32, extension: np.float32
) -> tuple[float, int, int]:
    best, best_row = 0, 2
    for i in range(2, len(gain)):
        # Slices that start where each operand does let the loop vectorise.
        here, out = gain[i, 2:], total[i, 2:]
        h1, h2, h3 = total[i - 1, 1:], total[i - 2, 1:], total[i - 1]
        g1, g2, g3 = gain[i - 1, 1:], gain[i - 2, 1:], gain[i - 1]
        for j in range(len(here)):
            hit = max(h1[j], h2[j], h3[j])
            miss = max(
                _after(h1[j], g1[j], opening, extension),
                _after(h2[j], g2[j], opening, extension),
                _after(h3[j], g3[j], opening, extension),
            )
            out[j] = max(here[j] + (hit if here[j] > 0 else miss), _ZERO)
        peak = _highest_bits(out.view(np.int32))
        if peak > best:
            best, best_row = peak, i
    column = np.argmax(total[best_row])
    return float(total[best_row, column]), best_row, int(column)


@inlined
def _highest_bits(bits: I32) -> int:
    """Floats of 0 or more order as their bits do, and an integer maximum vectorises."""
    peak = np.int32(0)
    for j in range(len(bits)):
        peak = max(peak, bits[j])
    return peak  # type: ignore[return-value]


@kernel
def _trace(
    gain: F32, total: F32, top: int, row: int, j: int, opening: np.float32, extension: np.float32
) -> tuple[I32, int, int]:
    """Cells back from (row, j) in the band at `top`; then where to go on, or (0, 0) at the end."""
    cells = np.empty((len(total), 2), np.int32)
    count, i = 0, row - top
    while i >= 2:
        cells[count, 0], cells[count, 1] = top + i, j
        count += 1
        best, next_i, next_j = -np.inf, 0, 0
        for up, left in _STEPS:
            worth = total[i - up, j - left]
            if gain[i, j] <= 0:
                worth = _after(worth, gain[i - up, j - left], opening, extension)
            if worth > best:
                best, next_i, next_j = worth, i - up, j - left
        if best <= 0:
            return cells[:count], 0, 0
        i, j = next_i, next_j
    return cells[:count], top + i, j
