"""Recognise a recording that a model was fitted on, whatever its ID or key."""

from collections.abc import Iterable

import numpy as np
import xxhash

from coversieve.arrays import U8, U64


def fingerprint(chroma: U8) -> int:
    """A 64-bit hash of (frames, 12) chroma that transposition leaves unchanged."""
    return xxhash.xxh3_64_intdigest(chroma.sum(axis=1, dtype=np.uint16).astype("<u2").tobytes())


def fingerprints(chromas: Iterable[U8]) -> U64:
    """Sorted, and each once."""
    return np.unique(np.array([*map(fingerprint, chromas)], np.uint64))
