"""The user's vectors in about a bit a value, from which a scan estimates their cosines.

The method is RaBitQ (Gao and Long, 2024). Each vector is scaled to length 1 and given one fixed,
random rotation. Its code is the signs of what is left once the segment's mean is taken off.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from hashlib import shake_128

import numpy as np

from coversieve.arrays import F32, I64, Array
from coversieve.extract.feature import Feature, State, Values
from coversieve.fields import VECTOR
from coversieve.kernels.jit import kernel
from coversieve.store.segment import Segment, interleave
from coversieve.vector import VALUE_BYTES

WORD_BITS = 32
SHIFT, SCALE = range(TERMS := 2)
"""The terms of a code: what the mean adds to a cosine, and what its signs weigh."""
_FEWEST_BITS = 512
"""Short vectors get more bits than values, as the error falls with the number of bits."""
_ROUNDS = 3
_CONTENT = "signs.vector"


def vector_size(segments: Iterable[Segment]) -> int | None:
    """That of every live track's vector."""
    for segment in filter(SIGNS.is_in, segments):
        if (held := segment.live & (SIGNS.states(segment) == State.PRESENT)).any():
            return len(segment.ragged[VECTOR].row(int(held.argmax()))) // VALUE_BYTES
    return None


def turned(vectors: F32) -> F32:
    """(vectors, bits): at length 1, padded with zeros to a power of two, and rotated."""
    return _turned(vectors, _flips(max(1 << (vectors.shape[1] - 1).bit_length(), _FEWEST_BITS)))


@cache
def _flips(bits: int) -> F32:
    """From a hash, since NumPy may change its random numbers. They also undo a round's gain."""
    drawn = np.frombuffer(shake_128(b"signs").digest(_ROUNDS * bits), np.uint8)
    return np.asarray(np.where(drawn & 1, 1, -1) / np.sqrt(bits), np.float32).reshape(_ROUNDS, bits)


@kernel
def _turned(vectors: F32, flips: F32) -> F32:
    """Each round flips some signs, and takes the Walsh–Hadamard transform."""
    bits, half = flips.shape[1], np.uint64(flips.shape[1] // 2)
    rotated, spare = np.zeros((len(vectors), bits), np.float32), np.empty(bits, np.float32)
    for row in range(len(vectors)):
        own = rotated[row]
        own[: vectors.shape[1]] = vectors[row]
        own /= np.sqrt(np.sum(own * own))
        for flip in flips:
            own *= flip
            for _ in range(round(np.log2(bits))):
                for at in range(half):
                    first, second = own[np.uint64(2 * at)], own[np.uint64(2 * at + 1)]
                    spare[at], spare[np.uint64(half + at)] = first + second, first - second
                for place in range(bits):
                    own[place] = spare[place]
    return rotated


@dataclass(frozen=True, eq=False, kw_only=True)
class _Coded(Feature):
    """Codes depend on the segment's mean, so each new segment starts again from the vectors."""

    def column(self, segment: Segment, name: str, rows: I64) -> Array:
        return np.array([each and each.content for each in segment.values(VECTOR, rows)], object)

    def arrays(self, values: Values) -> Values:
        states = {self.state_column: values[self.state_column]}
        if not len(rows := np.flatnonzero(values[self.state_column] == State.PRESENT)):
            return states
        stored = np.frombuffer(b"".join(values[_CONTENT][rows]), np.float32)
        rests = turned(stored.reshape(len(rows), -1))
        rests -= (mean := rests.mean(axis=0, dtype=np.float64).astype(np.float32))
        count, bits = len(values[_CONTENT]), len(mean)
        words = np.zeros((count, bits // WORD_BITS), np.uint32)
        words[rows] = np.packbits(rests > 0, axis=1, bitorder="little").view(np.uint32)
        terms = np.zeros((count, TERMS), np.float32)
        terms[rows, SHIFT], squares = rests @ mean, np.einsum("rb,rb->r", rests, rests)
        terms[rows, SCALE] = squares / np.abs(rests, out=rests).sum(axis=1).clip(1e-30)
        codes = {"signs.words": interleave(words), "signs.terms": interleave(terms)}
        return states | codes | {"signs.mean": mean}


SIGNS = _Coded(
    name="signs",
    version=1,
    input="vector",
    columns={_CONTENT: object},
    compute=lambda track, _: {_CONTENT: track.vector.content} if track.vector else None,
)
