"""The learned frame features that the default matcher aligns.

A small network turns each step of a few frames, with its neighbours, into channels × 12 values.
Its layers are circular over pitch, so transposing the music only rolls the output. It belongs to
the package and not to a catalog, which stores nothing that depends on it.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coversieve.arrays import F32, Array
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.kernels.product import COLUMNS, ROWS, convolve
from coversieve.model.layers import CONTEXT_FRAMES, FLAT_VARIANCE
from coversieve.track import PITCHES

BUNDLED_WEIGHTS = Path(__file__).parent / "weights" / "matcher.npz"

STRIDE = 2
"""Frames in a step."""
TAPS = 3
"""Steps that a layer looks at."""
PLANES = STRIDE + 1
"""Inputs for each pitch of a step: its frames, and the mean chord around it."""
CHANNELS = 5
DEPTH = PITCHES * CHANNELS
"""Values that describe a step, pitch by pitch."""
WIDTH = 2 * COLUMNS
"""Those values with their padding."""

_HALF = PITCHES // 2
_HALF_DEPTH = DEPTH // 2
_HALF_INPUTS = PLANES * _HALF
_LANES = 16
_INTERVALS = (np.arange(_HALF)[:, None] - np.arange(_HALF)) % PITCHES


class Layers(NamedTuple):
    """Both layers spelled out as matrices.

    A circular filter turns the sums of pitches a tritone apart into such sums, and their
    differences into differences. Each layer is therefore two flat matrices over 6 pitches, which
    take half the products of one over 12.
    """

    first: F32
    bias: F32
    second: F32

    @classmethod
    def of(cls, weights: Mapping[str, Array]) -> "Layers":
        """From (taps, 12 intervals, inputs, outputs) filters."""
        first, second = (_halved(weights[name]) for name in ("first", "second"))
        second = np.pad(second, ((0, 0), (0, 0), (0, COLUMNS - _HALF_DEPTH)))
        return cls(first.reshape(2, -1), np.tile(weights["bias"], _HALF), second.reshape(2, -1))


def _halved(filters: F32) -> F32:
    near, far = filters[:, _INTERVALS], filters[:, (_INTERVALS + _HALF) % PITCHES]
    halves: F32 = np.stack([near + far, near - far]).transpose(0, 1, 2, 4, 3, 5) * np.float32(0.5)
    return halves.reshape(2, -1, _HALF * filters.shape[-1])


@cache
def bundled_weights() -> dict[str, Array]:
    with np.load(BUNDLED_WEIGHTS) as arrays:
        return dict(arrays)


@kernel
def embed(chroma: F32, first: F32, bias: F32, second: F32) -> F32:
    """(steps, 64) features of (frames, 12) chroma on any scale. Only `DEPTH` columns count.

    A step is at most of unit length before the track's mean is taken away, so a drone is all but
    zero. Steps that favour no pitch, silent ones among them, are exactly zero.
    """
    steps, hidden = len(chroma) // STRIDE, len(bias)
    height = steps + -steps % ROWS
    inputs, pitched = _inputs(chroma, steps, height)
    middle = np.empty((2, (height + TAPS - 1) * hidden), np.float32)
    for half in range(2):
        shape = (1, TAPS * _HALF_INPUTS, hidden)
        convolve(inputs[half], first[half], middle[half, hidden:-hidden], shape, _HALF_INPUTS, 0)
        middle[half, :hidden] = 0
        middle[half, (steps + 1) * hidden :] = 0
    sums, differences = middle[0], middle[1]
    for step in range(1, steps + 1):
        for unit in range(0, hidden, _LANES):
            at = step * hidden + unit
            common, apart = _load(sums, at) + _load(bias, unit), _load(differences, at)
            low, high = simd.maximum(common + apart, 0), simd.maximum(common - apart, 0)
            simd.store(sums, at, low + high)
            simd.store(differences, at, low - high)
    outputs = np.empty((2, height * COLUMNS), np.float32)
    for half in range(2):
        convolve(middle[half], second[half], outputs[half], (1, TAPS * hidden, COLUMNS), hidden, 0)
    return _centred(outputs, pitched)


@inlined
def _load(values: F32, position: int) -> simd.Vector:
    return simd.load(values, position, np.float32, _LANES)


@kernel
def _inputs(chroma: F32, steps: int, height: int) -> tuple[F32, F32]:
    """The network's input behind a silent step, and 1 for each step that has a pitch."""
    inputs = np.zeros((2, height + TAPS - 1, _HALF, PLANES), np.float32)
    pitched = np.zeros(steps, np.float32)
    running = np.zeros((2, steps + 1, _HALF), np.float32)
    for step in range(steps):
        for plane in range(STRIDE):
            frame = step * STRIDE + plane
            mean, gain = _standardising(chroma, frame)
            pitched[step] = max(pitched[step], gain > 0)
            for pitch in range(_HALF):
                low, high = chroma[frame, pitch] - mean, chroma[frame, pitch + _HALF] - mean
                inputs[0, step + 1, pitch, plane] = (low + high) * gain
                inputs[1, step + 1, pitch, plane] = (low - high) * gain
    reach = CONTEXT_FRAMES // STRIDE
    for half in range(2):
        for step in range(steps):
            for pitch in range(_HALF):
                total = running[half, step, pitch]
                for plane in range(STRIDE):
                    total += inputs[half, step + 1, pitch, plane]
                running[half, step + 1, pitch] = total
        for step in range(steps):
            start, stop = np.uintp(max(step - reach, 0)), np.uintp(min(step + reach + 1, steps))
            share = np.float32(1 / (STRIDE * (stop - start)))
            for pitch in range(_HALF):
                around = running[half, stop, pitch] - running[half, start, pitch]
                inputs[half, step + 1, pitch, STRIDE] = around * share
    return inputs.reshape(2, -1), pitched


@inlined
def _standardising(chroma: F32, frame: int) -> tuple[float, float]:
    """A frame's mean and the gain that standardises it, which is 0 if it favours no pitch."""
    least = peak = chroma[frame, 0]
    total = power = 0.0
    for pitch in range(PITCHES):
        value = chroma[frame, pitch]
        least, peak = min(least, value), max(peak, value)
        total += value
        power += np.float64(value) * value
    mean = total * (1 / PITCHES)
    variance = power * (1 / PITCHES) - mean * mean + FLAT_VARIANCE * peak * peak
    return mean, 1 / np.sqrt(variance) if peak > least else 0.0


@kernel
def _centred(outputs: F32, pitched: F32) -> F32:
    features = np.zeros((len(pitched), WIDTH), np.float32)
    mean = simd.splat(0, np.float32, WIDTH)
    for step in range(len(pitched)):
        common = simd.load(outputs, step * COLUMNS, np.float32, COLUMNS)
        apart = simd.load(outputs, outputs.shape[1] + step * COLUMNS, np.float32, COLUMNS)
        power = simd.total(common * common + apart * apart) * np.float32(2)
        gain = pitched[step] / np.sqrt(power + np.float32(1))
        simd.store(features, step * WIDTH, (common + apart) * gain)
        simd.store(features, step * WIDTH + _HALF_DEPTH, (common - apart) * gain)
    for at in range(0, features.size, WIDTH):
        mean += simd.load(features, at, np.float32, WIDTH)
    mean *= 1 / max(pitched.sum(), 1)
    for step in range(len(pitched)):
        values = simd.load(features, step * WIDTH, np.float32, WIDTH)
        simd.store(features, step * WIDTH, (values - mean) * pitched[step])
    return features
