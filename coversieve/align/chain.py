"""The best chain of local alignments between two tracks' learned features.

    H[i, j] = min(z[i, j], cap) - threshold
              + max(0, B[i - 1] - jump, H[i - 1, j - 1],
                    H[i - 2, j - 1] - bend, H[i - 1, j - 2] - bend)
    B[i] = max(B[i - 1], max over j of H[i, j])

Rows are the query's steps, and z is the mean of an inner product's z-scores in its row and in its
column. A jump lets the query go on anywhere in the reference, so the score, which is the last B,
adds up passages that a cover repeats, drops or reorders.
"""

from typing import NamedTuple

import numpy as np

from coversieve.arrays import F32, I32
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.kernels.product import COLUMNS, ROWS, convolve
from coversieve.model.embedding import CHANNELS, DEPTH
from coversieve.track import PITCHES

VARIANCE_FLOOR = 0.002
"""Keeps the faint differences within a drone from being blown up into matches."""

_LANES = 16
_ALL_LANES = (1 << _LANES) - 1


class Costs(NamedTuple):
    threshold: float
    cap: float
    bend: float
    jump: float


@kernel
def as_rows(features: F32) -> F32:
    """A query's features with each step twice over, so that a transposition is an offset."""
    rows = np.zeros((len(features) + -len(features) % ROWS, 2 * DEPTH), np.float32)
    for step in range(len(features)):
        for value in range(DEPTH):
            rows[step, value] = rows[step, DEPTH + value] = features[step, value]
    return rows


@kernel
def as_columns(features: F32) -> F32:
    """A reference's features with a column for each step, padded with silence."""
    steps = len(features)
    columns = np.empty((DEPTH, steps + -steps % COLUMNS), np.float32)
    for value in range(DEPTH):
        for step in range(steps):
            columns[value, step] = features[step, value]
        columns[value, steps:] = 0
    return columns


@inlined
def _load(values: F32, position: int) -> simd.Vector:
    return simd.load(values, position, np.float32, _LANES)


@kernel
def z_scores(rows: F32, columns: F32, shape: tuple[int, int], transposition: int) -> F32:
    """(query steps, columns). Those past the reference's steps are zero, as silence is."""
    height, steps = shape
    width = columns.shape[1]
    z = np.empty((len(rows), width), np.float32)
    rolled = rows.ravel()[(PITCHES - transposition) * CHANNELS :]
    convolve(rolled, columns.ravel(), z.ravel(), (1, DEPTH, width), 2 * DEPTH, 0)
    # Features are centred, so every row and column has a mean of zero.
    by_row, by_column = np.empty(height, np.float32), np.zeros(width, np.float32)
    for i in range(height):
        squares = simd.splat(0, np.float32, _LANES)
        for j in range(0, width, _LANES):
            products = _load(z, i * width + j)
            squares += products * products
            simd.store(by_column, j, _load(by_column, j) + products * products)
        by_row[i] = simd.total(squares)
    _to_weights(by_row, steps)
    _to_weights(by_column, height)
    for i in range(height):
        for j in range(0, width, _LANES):
            weights = _load(by_column, j) + by_row[i]
            simd.store(z, i * width + j, _load(z, i * width + j) * weights)
    return z[:height]


@inlined
def _to_weights(squares: F32, count: int) -> None:
    for at in range(len(squares)):
        variance = squares[at] / np.float32(count) + np.float32(VARIANCE_FLOOR)
        squares[at] = np.float32(0.5) / np.sqrt(variance)


@kernel
def accumulate(z: F32, costs: Costs) -> tuple[F32, F32]:
    """H behind a margin of two rows and 16 columns, and B behind a zero."""
    height, width = z.shape
    pitch = width + _LANES
    totals, best = np.empty((height + 2, pitch), np.float32), np.zeros(height + 1, np.float32)
    totals[:2] = 0
    zero = simd.splat(0, np.float32, _LANES)
    for i in range(height):
        row = (i + 2) * pitch + _LANES
        simd.store(totals, row - _LANES, zero)
        fresh, peaks = max(best[i] - costs.jump, 0), zero
        for j in range(width // _LANES):
            at = row + j * _LANES
            bent = simd.maximum(_load(totals, at - 2 * pitch - 1), _load(totals, at - pitch - 2))
            before = simd.maximum(bent - costs.bend, _load(totals, at - pitch - 1))
            gain = simd.minimum(_load(z, i * width + j * _LANES), costs.cap) - costs.threshold
            total = simd.maximum(before, fresh) + gain
            simd.store(totals, at, total)
            peaks = simd.maximum(peaks, total)
        peak = best[i]
        if simd.bits_at_most(peaks, peak) != _ALL_LANES:
            for lane in range(_LANES):
                peak = max(peak, simd.lane(peaks, lane))
        best[i + 1] = peak
    return totals, best


@kernel
def score(z: F32, costs: Costs) -> float:
    return float(accumulate(z, costs)[1][-1])


@kernel
def trace(totals: F32, best: F32, costs: Costs) -> tuple[I32, int, int]:
    """The (cells, 2) of the best chain in time order, and how often it bends and jumps."""
    cells = np.empty((len(best), 2), np.int32)
    first, bends, passages, i = len(cells), 0, 0, len(best) - 1
    bend, resumes = np.float32(costs.bend), best[i] > 0
    while resumes:
        while best[i - 1] == best[i]:
            i -= 1
        i, j, passages = i - 1, int(np.argmax(totals[i + 1])), passages + 1
        while True:
            first -= 1
            cells[first, 0], cells[first, 1] = i, j - _LANES
            straight, slower, faster = totals[i + 1, j - 1], totals[i, j - 1], totals[i + 1, j - 2]
            before = max(straight, slower - bend, faster - bend)
            fresh = np.float32(max(best[i] - costs.jump, 0))
            if fresh >= before:
                resumes = fresh > 0
                break
            up, left = (1, 1) if before == straight else (2, 1) if slower >= faster else (1, 2)
            i, j, bends = i - up, j - left, bends + up + left - 2
    return cells[first:], bends, max(passages - 1, 0)
