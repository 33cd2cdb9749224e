"""The learned `progression` descriptor: chroma in, one short vector of chord order out."""

from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from coversieve.arrays import F32, U8, U64, Array
from coversieve.kernels.product import COLUMNS
from coversieve.model import layers
from coversieve.track import PITCHES

CHANNELS = 21
BUNDLED_WEIGHTS = Path(__file__).parent / "weights" / "descriptor.npz"
ENERGY_FLOOR = 1e-4

HUB_NEIGHBOURS = 10
HUB_WEIGHT = 0.5
NEAR_COPY = 0.9
"""A reference track with a higher cosine is the track itself, and says nothing about hubs."""


def pitched_frames(chroma: U8) -> U8:
    """Drop the frames that favour no pitch, silent ones among them."""
    pitches = np.ascontiguousarray(chroma.T)
    return np.ascontiguousarray(chroma[pitches.max(axis=0) > pitches.min(axis=0)])


class Descriptor:
    """A network's weights, and the reference tracks against which hubs are measured.

    The arrays are described in docs/model-card.md. Their shapes give the architecture.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = dict(arrays)
        self.fitted_tracks: U64 = self._arrays["fitted_tracks"]
        """The sorted `fingerprint` of every track that the model has learned from."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Descriptor":
        """The descriptor that gave these `arrays`."""
        return cls(arrays)

    @classmethod
    @cache
    def bundled(cls) -> "Descriptor":
        """The descriptor that ships with the package."""
        with np.load(BUNDLED_WEIGHTS) as arrays:
            return cls(arrays)

    def arrays(self) -> dict[str, Array]:
        """Everything that defines this descriptor, as plain arrays."""
        return dict(self._arrays)

    def describe(self, chroma: U8) -> tuple[F32, float]:
        """A track's `vector` and hub term.

        A query scores a track by their best cosine over the 12 rolls, less the track's hub term.
        """
        vector = self.vector(chroma)
        return vector, self._hub(vector) if vector.any() else 1.0

    def vector(self, chroma: U8) -> F32:
        """A (21, 12) unit vector whose last axis rolls with the music; zero with no pitch."""
        frames = pitched_frames(chroma)
        if not len(frames):
            return np.zeros((CHANNELS, PITCHES), np.float32)
        stem, *blocks = self._blocks
        steps = -(-len(frames) // stem.stride)
        stream = np.zeros((PITCHES, steps, stem.mix.shape[1]), np.float32)
        layers.add_block(layers.input_planes(frames), stem, stream)
        for block in blocks:
            layers.add_block(layers.normalized(stream), block, stream)
        levels = np.sqrt(layers.detect(layers.normalized(stream), *self._detectors) + ENERGY_FLOOR)
        levels = layers.normalized((levels - levels.mean())[:, None])[:, 0]
        projection, bias = self._projection
        vector: F32 = (layers.correlate(levels, projection)[:, :CHANNELS] + bias).T.copy()
        return vector / np.linalg.norm(vector)

    def _hub(self, vector: F32) -> float:
        cosines = layers.correlate(vector.T, self._reference).max(axis=0)
        cosines[cosines > NEAR_COPY] = 0
        return HUB_WEIGHT * float(np.sort(cosines)[-HUB_NEIGHBOURS:].mean())

    def _floats(self, name: str) -> F32:
        return self._arrays[name].astype(np.float32, order="C")

    @cached_property
    def _blocks(self) -> list[layers.Block]:
        spacings = zip(self._arrays["strides"], self._arrays["dilations"], strict=True)
        return [
            layers.Block(
                layers.prepare_filters(self._floats(f"blocks.{index}.filters")),
                self._floats(f"blocks.{index}.bias"),
                self._floats(f"blocks.{index}.mix"),
                int(stride),
                int(dilation),
            )
            for index, (stride, dilation) in enumerate(spacings)
        ]

    @cached_property
    def _detectors(self) -> tuple[F32, F32]:
        return self._floats("detectors"), self._floats("detector_bias")

    @cached_property
    def _projection(self) -> tuple[F32, F32]:
        return _widened(self._floats("projection")), self._floats("projection_bias")

    @cached_property
    def _reference(self) -> F32:
        return _widened(self._floats("reference").transpose())


def _widened(patterns: F32) -> F32:
    return np.ascontiguousarray(
        np.pad(patterns, ((0, 0), (0, 0), (0, -patterns.shape[2] % COLUMNS)))
    )
