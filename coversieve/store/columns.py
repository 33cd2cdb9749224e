"""Tracks laid out as columns, as a segment stores them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from coversieve.arrays import U64, Array
from coversieve.store.ragged import Ragged
from coversieve.track import ChromaKind, Track

Columns = dict[str, Array | Ragged]

# A track stores its kind's place in this list, so new kinds go last.
KINDS = tuple(ChromaKind)


class Origin(NamedTuple):
    """The file that a track was read from."""

    path: str
    size: int
    modified_ns: int
    content: int
    """A hash of the file's bytes."""
    stamp: int
    """A hash of the path, size, time and options: while it holds, the track is up to date."""
    position: int
    """Which of the file's songs."""
    songs: int


NO_FILE = Origin("", 0, 0, 0, 0, 0, 1)
"""That of a track that was handed to a writer, and follows no file."""


ORIGIN_TYPES = {
    "size": np.int64,
    "modified_ns": np.int64,
    "content": np.uint64,
    "stamp": np.uint64,
    "position": np.int32,
    "songs": np.int32,
}

TABLES = {"chroma": ("chroma", "kind"), "origin": ("path", "path_key", *ORIGIN_TYPES)}
"""Columns that every track has. Each table is a file, so a change to one leaves the other."""


@dataclass(frozen=True, slots=True)
class Entry:
    """Everything that a catalog holds of one track."""

    track: Track
    origin: Origin
    features: dict[str, Array]
    """By column, for all features."""
    given: frozenset[str] = frozenset()
    """The fields that somebody gave, and that reading the file again therefore leaves alone."""


def text_keys(texts: Iterable[str]) -> U64:
    """The hashes by which texts are looked up."""
    encoded = (text.encode(errors="surrogatepass") for text in texts)
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64)


def joined(first: Array | Ragged, second: Array | Ragged) -> Array | Ragged:
    """The rows of one column, and then those of another like it."""
    if isinstance(first, Ragged) and isinstance(second, Ragged):
        offsets = np.concatenate([first.offsets[:-1], second.offsets + first.offsets[-1]])
        return Ragged(np.concatenate([first.values, second.values]), offsets)
    return np.concatenate([first, second])


def columns_of(entries: Sequence[Entry]) -> Columns:
    """Those of the `TABLES`."""
    origins = [entry.origin for entry in entries]
    columns: Columns = {
        "chroma": Ragged.of_arrays([entry.track.chroma for entry in entries]),
        "kind": np.array([KINDS.index(entry.track.kind) for entry in entries], np.uint8),
        "path": Ragged.of_texts(origin.path for origin in origins),
        "path_key": text_keys(origin.path for origin in origins),
    }
    for field, dtype in ORIGIN_TYPES.items():
        columns[field] = np.array([getattr(origin, field) for origin in origins], dtype)
    return columns
