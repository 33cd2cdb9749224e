"""The descriptor network's layers, as kernels.

Activations are (12 pitches, steps, channels). Every layer is circular over pitch or treats each
pitch alike, so transposing the music only rolls the first axis.
"""

from typing import NamedTuple

import numpy as np

from coversieve.arrays import F32, F64, U8
from coversieve.kernels.jit import kernel
from coversieve.kernels.product import COLUMNS, ROWS, convolve, multiply
from coversieve.kernels.simd import load, maximum, splat, store, total
from coversieve.track import PITCHES

INPUT_CHANNELS = 3
CONTEXT_FRAMES = 32
"""The local mean chord spans this many frames on each side."""
FLAT_VARIANCE = 1e-3
"""Keeps a nearly flat frame from being blown up into a chord."""
NORM_EPSILON = 1e-5

_TRITONE = PITCHES // 2
_TILE = 2 * ROWS
"""Steps taken through a layer together, so that its wide middle stays in the nearest cache."""


def _fast_convolution() -> tuple[F64, F64, F64]:
    """Matrices such that synthesis @ ((analysis @ x) * (filtering @ w)) is x filtered by w.

    That takes 17 products where the direct form takes 144: one for each of the two real
    frequencies of a 12-point Fourier transform and, by Gauss's trick, three for each complex one.
    """
    angles = 2 * np.pi / PITCHES * np.outer(np.arange(7), np.arange(PITCHES))
    real, cos, sin = np.cos(angles[::6]), np.cos(angles[1:6]), np.sin(angles[1:6])
    analysis = np.vstack([real, cos + sin, sin, cos])
    filtering = np.vstack([real, cos, sin - cos, cos + sin])
    synthesis = np.vstack([real / 2, cos + sin, cos, -sin]).T / 6
    return analysis, filtering, synthesis


_analysis, _FILTERING, _synthesis = _fast_convolution()
_PRODUCTS = len(_analysis)
_ANALYSIS = np.pad(_analysis, ((0, -_PRODUCTS % ROWS), (0, 0))).astype(np.float32).ravel()
_SYNTHESIS = _synthesis.astype(np.float32).ravel()


class Block(NamedTuple):
    """One layer of the network."""

    filters: F32
    """From `prepare_filters`."""
    bias: F32
    mix: F32
    """(hidden, outputs)."""
    stride: int
    dilation: int


def prepare_filters(filters: F32) -> F32:
    """Turn (taps, 12, inputs, outputs) filters into the form that `add_block` takes."""
    prepared: F64 = np.einsum("kp,tpio->ktio", _FILTERING, filters)
    return prepared.astype(np.float32, order="C")


@kernel
def input_planes(chroma: U8) -> F32:
    """Per frame and pitch: the standardised value, its local mean, and the compressed value."""
    frames = len(chroma)
    planes = np.empty((PITCHES, frames, INPUT_CHANNELS), np.float32)
    running = np.zeros((frames + 1, PITCHES))
    for frame in range(frames):
        mean = power = 0.0
        for pitch in range(PITCHES):
            value = chroma[frame, pitch] * (1 / 255)
            mean += value * (1 / PITCHES)
            power += value * value * (1 / PITCHES)
        gain = 1 / np.sqrt(power - mean * mean + FLAT_VARIANCE)
        for pitch in range(PITCHES):
            value = chroma[frame, pitch] * (1 / 255)
            planes[pitch, frame, 0] = (value - mean) * gain
            planes[pitch, frame, 2] = 2 * np.sqrt(np.float32(value)) - 1
            running[frame + 1, pitch] = running[frame, pitch] + (value - mean) * gain
    for frame in range(frames):
        first, last = max(frame - CONTEXT_FRAMES, 0), min(frame + CONTEXT_FRAMES + 1, frames)
        share = 1 / (last - first)
        for pitch in range(PITCHES):
            planes[pitch, frame, 1] = (running[last, pitch] - running[first, pitch]) * share
    return planes


@kernel
def normalized(planes: F32) -> F32:
    """Scale each step to a mean square of 1."""
    _, steps, channels = planes.shape
    out = np.empty_like(planes)
    for step in range(steps):
        power = splat(0, np.float32, COLUMNS)
        for start in range(step * channels, planes.size, steps * channels):
            for at in range(start, start + channels, COLUMNS):
                values = load(planes, at, np.float32, COLUMNS)
                power += values * values
        gain = 1 / np.sqrt(total(power) / (PITCHES * channels) + NORM_EPSILON)
        for start in range(step * channels, planes.size, steps * channels):
            for at in range(start, start + channels, COLUMNS):
                store(out, at, load(planes, at, np.float32, COLUMNS) * gain)
    return out


def _padded(planes: F32, before: int, after: int) -> F32:
    """Add silent steps at both ends, and more at the last until they fill whole products."""
    _, steps, channels = planes.shape
    length = before + steps + after
    out = np.zeros((PITCHES, length + -length % COLUMNS, channels), np.float32)
    out[:, before : before + steps] = planes
    return out


def add_block(planes: F32, block: Block, out: F32) -> None:
    """Add to `out` a filter over time and all pitches, rectified, then mixed within each pitch."""
    reach = block.filters.shape[1] // 2 * block.dilation
    _add_block(_padded(planes, reach, reach + _TILE * block.stride), *block, out)


@kernel
def _add_block(
    planes: F32, filters: F32, bias: F32, mix: F32, stride: int, dilation: int, out: F32
) -> None:
    _, taps, inputs, hidden = filters.shape
    _, steps, outputs = out.shape
    analysis, synthesis = _ANALYSIS.copy(), _SYNTHESIS.copy()  # Constants would compile apart.
    plane, wide = planes.shape[1] * inputs, _TILE * hidden
    analysed = np.empty(len(_ANALYSIS) // PITCHES * plane, np.float32)
    filtered = np.empty(_PRODUCTS * wide, np.float32)
    active = np.empty(PITCHES * wide, np.float32)
    mixed = np.empty(PITCHES * _TILE * outputs, np.float32)
    multiply(analysis, planes.ravel(), analysed, PITCHES)
    for first in range(0, steps, _TILE):
        for product in range(_PRODUCTS):
            convolve(
                analysed[product * plane + first * stride * inputs :],
                filters[product].ravel(),
                filtered[product * wide : (product + 1) * wide],
                (taps, inputs, hidden),
                stride * inputs,
                dilation * inputs,
            )
        multiply(synthesis, filtered, active, _PRODUCTS)
        for row in range(0, len(active), hidden):
            for channel in range(0, hidden, COLUMNS):
                values = load(active, row + channel, np.float32, COLUMNS)
                values += load(bias, channel, np.float32, COLUMNS)
                store(active, row + channel, maximum(values, 0))
        multiply(active, mix.ravel(), mixed, hidden)
        for pitch in range(PITCHES):
            for offset in range(0, min(_TILE, steps - first) * outputs, COLUMNS):
                at = (pitch * steps + first) * outputs + offset
                values = load(mixed, pitch * _TILE * outputs + offset, np.float32, COLUMNS)
                store(out, at, values + load(out, at, np.float32, COLUMNS))


def detect(planes: F32, detectors: F32, bias: F32) -> F32:
    """The (12, detectors) mean square over time of each detector's rectified response."""
    energy = np.zeros((PITCHES, len(bias)), np.float32)
    _add_energy(_padded(planes, 0, _TILE), planes.shape[1], detectors, bias, energy)
    return energy / np.float32(planes.shape[1])


@kernel
def _add_energy(planes: F32, steps: int, detectors: F32, bias: F32, energy: F32) -> None:
    inputs, width = detectors.shape
    responses = np.empty(_TILE * width, np.float32)
    for pitch in range(PITCHES):
        for first in range(0, steps, _TILE):
            multiply(planes[pitch].ravel()[first * inputs :], detectors.ravel(), responses, inputs)
            for channel in range(0, width, COLUMNS):
                offset = load(bias, channel, np.float32, COLUMNS)
                sums = load(energy, pitch * width + channel, np.float32, COLUMNS)
                for at in range(channel, min(_TILE, steps - first) * width, width):
                    values = maximum(load(responses, at, np.float32, COLUMNS) + offset, 0)
                    sums += values * values
                store(energy, pitch * width + channel, sums)


def prepare_patterns(patterns: F32) -> F32:
    """Turn (12, channels, n) patterns into the form that `correlate` takes.

    The sums and the differences of pitches a tritone apart can be correlated separately, at 6
    rolls, for half the products. Columns are grouped so that memory is read in order.
    """
    low, high = np.split(np.pad(patterns, ((0, 0), (0, 0), (0, -patterns.shape[2] % COLUMNS))), 2)
    halves = np.stack([low + high, low - high]) / 2
    grouped = halves.reshape(2, _TRITONE * patterns.shape[1], -1, COLUMNS).transpose(2, 0, 1, 3)
    prepared: F32 = grouped.astype(np.float32, order="C")
    return prepared


@kernel
def correlate(values: F32, patterns: F32) -> F32:
    """Products of (12, channels) values, at each of 12 rolls, with `prepare_patterns`."""
    groups, _, depth, _ = patterns.shape
    channels = values.shape[1]
    halves = np.empty((2, PITCHES * channels), np.float32)
    for pitch in range(PITCHES):
        near, far = values[pitch], values[(pitch + _TRITONE) % PITCHES]
        sums, differences = halves[0, pitch * channels :], halves[1, pitch * channels :]
        for channel in range(channels):
            sums[channel] = near[channel] + far[channel]
            differences[channel] = near[channel] - far[channel]
    parts = np.empty((2, _TRITONE * COLUMNS), np.float32)
    out = np.empty((PITCHES, groups * COLUMNS), np.float32)
    for group in range(groups):
        for half in range(2):
            columns = patterns[group, half].ravel()
            convolve(halves[half], columns, parts[half], (1, depth, COLUMNS), channels, 0)
        for roll in range(_TRITONE):
            common = load(parts, roll * COLUMNS, np.float32, COLUMNS)
            apart = load(parts, (_TRITONE + roll) * COLUMNS, np.float32, COLUMNS)
            store(out, (roll * groups + group) * COLUMNS, common + apart)
            store(out, ((roll + _TRITONE) * groups + group) * COLUMNS, common - apart)
    return out
