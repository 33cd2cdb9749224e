"""Columns whose rows differ in length: chroma and text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from coversieve.arrays import I64, U8
from coversieve.kernels import simd
from coversieve.kernels.jit import kernel

_END_OF_TEXT = "\0"


@dataclass(frozen=True, slots=True)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: U8
    offsets: I64

    @classmethod
    def of_arrays(cls, rows: Sequence[U8]) -> "Ragged":
        return cls(np.concatenate(rows), offsets_of([len(row) for row in rows]))

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> "Ragged":
        """UTF-8, each ended by a zero byte so that many decode in one call."""
        rows = [_encode(text.replace(_END_OF_TEXT, "") + _END_OF_TEXT) for text in texts]
        return cls(np.frombuffer(b"".join(rows), np.uint8), offsets_of([len(row) for row in rows]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def row(self, row: int) -> U8:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def text(self, row: int) -> str:
        return _decode(self.row(row))[:-1]

    def texts(self) -> list[str]:
        return _decode(self.values).split(_END_OF_TEXT)[:-1]

    def __getitem__(self, rows: I64) -> "Ragged":
        tail = self.values.shape[1:]
        values, offsets = _gather(self.values.reshape(-1), self.offsets, rows, int(np.prod(tail)))
        return Ragged(values.reshape(-1, *tail), offsets)


def offsets_of(lengths: Sequence[int] | I64) -> I64:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


# File names need not be valid Unicode.
def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _decode(values: U8) -> str:
    return str(values.data, "utf-8", "surrogateescape")


@kernel
def _gather(values: U8, offsets: I64, rows: I64, width: int) -> tuple[U8, I64]:
    # Two passes let the cache misses of the first overlap.
    starts = np.empty(len(rows), np.int64)
    ends = np.zeros(len(rows) + 1, np.int64)
    for place, row in enumerate(rows):
        starts[place] = offsets[row] * width
        ends[place + 1] = ends[place] + offsets[row + 1] - offsets[row]
    gathered = np.empty(ends[-1] * width, np.uint8)
    for place, start in enumerate(starts):
        if place + 16 < len(starts):
            simd.prefetch(values, starts[place + 16])
        source, target = np.uint64(start), np.uint64(ends[place] * width)
        for step in range(np.uint64((ends[place + 1] - ends[place]) * width)):
            gathered[target + step] = values[source + step]
    return gathered, ends
