"""Measures how alike a query and each of some tracks are, by alignment and by descriptor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coversieve import align
from coversieve.align.references import NO_KEY
from coversieve.arrays import F32, F64, I16, I64, U8, Array
from coversieve.model.code import WORDS, decode, encode
from coversieve.model.descriptor import Descriptor, pitched_frames
from coversieve.model.rolls import cosines
from coversieve.options import Matcher

KEY_MARGIN = 0.1
"""A second key is aligned too if the descriptor puts its cosine this near the best."""


class Described(NamedTuple):
    """A track's chroma, and its `progression` code."""

    chroma: U8
    code: I16

    @classmethod
    def of(cls, chroma: U8, descriptor: Descriptor | None = None) -> "Described":
        """By the bundled descriptor, unless a catalog's is given."""
        return cls(chroma, encode(*(descriptor or Descriptor.bundled()).describe(chroma)))


class Resemblance(NamedTuple):
    """One value for each pair."""

    alignment: F64
    """(pairs, the matcher's measures)."""
    cosine: F32
    transposition: I64
    hub: F32
    """The mean of the two tracks' hub terms."""
    query_frames: Array
    track_frames: Array
    query_movement: F64


def movement(chroma: U8) -> float:
    """How much harmony moves and then holds: about 0.3 in songs, and near 0 in noise and drones.

    It is the covariance of successive frames, each centred and of unit length.
    """
    frames = pitched_frames(chroma).astype(np.float32)
    if len(frames) < 2:
        return 0.0
    frames -= frames.mean(axis=1, keepdims=True)
    frames /= np.linalg.norm(frames, axis=1, keepdims=True)
    frames -= frames.mean(axis=0)
    return float(np.vdot(frames[1:], frames[:-1]) / len(frames))


class Lineup:
    """Tracks that are prepared once, for any number of queries."""

    def __init__(self, tracks: Sequence[Described], matcher: Matcher) -> None:
        self.tracks = tracks
        self.matcher = matcher
        self.references = align.prepare(matcher, [track.chroma for track in tracks])
        codes = np.array([track.code for track in tracks], np.int16).reshape(-1, WORDS)
        self._vectors, self._hubs = decode(codes)
        self._frames = np.array([len(track.chroma) for track in tracks])

    def measure(self, query: Described, nearest: int | None = None) -> Resemblance:
        """With `nearest`, only so many tracks are aligned, and the alignments of the rest are 0."""
        vector, hub = decode(query.code[None])
        by_key = cosines(vector, self._vectors)[0]
        keys = np.argsort(-by_key, axis=1, kind="stable")[:, :2]
        likeliest = np.take_along_axis(by_key, keys, axis=1)
        tried = np.where(likeliest < likeliest[:, :1] - KEY_MARGIN, NO_KEY, keys)
        if nearest is not None:
            tried[np.argsort(self._hubs - likeliest[:, 0], kind="stable")[nearest:]] = NO_KEY
        scores = self.references.scores(query.chroma, tried)
        best = np.arange(len(tried)), scores[..., 0].argmax(axis=1)
        return Resemblance(
            alignment=scores[best],
            cosine=likeliest[best],
            transposition=keys[best],
            hub=(hub + self._hubs) / 2,
            query_frames=np.full(len(keys), len(query.chroma)),
            track_frames=self._frames,
            query_movement=np.full(len(keys), movement(query.chroma)),
        )
