"""An immutable batch of tracks: one FAISS file of bags, and one file of all other arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from coversieve.arrays import I64, U64, Array
from coversieve.store.columns import KINDS, ORIGIN_TYPES, Columns, Origin
from coversieve.store.files import map_arrays, new_stem, write_arrays, write_flat_index
from coversieve.store.manifest import SegmentRecord
from coversieve.store.ragged import Ragged, offsets_of
from coversieve.track import Track

BLOCK = 16
"""Scans take this many rows at a time, so their arrays are padded to a multiple of it."""

_RAGGED = ("id", "title", "artist", "search", "chroma", "path")
_KEYS = ("id_key", "path_key", "content")
_PLAIN = ("duration", "tempo", "kind", "id_key", "path_key", *ORIGIN_TYPES)
_FAISS_COLUMN = "bags"

ColumnReader = Callable[[str], Array]


def padded(rows: int) -> int:
    return math.ceil(rows / BLOCK) * BLOCK


def interleave(rows: Array) -> Array:
    """(rows, words) as (blocks, words, 16): one vector load gives one word of 16 tracks."""
    whole = np.pad(rows, ((0, padded(len(rows)) - len(rows)), (0, 0)))
    return np.ascontiguousarray(whole.reshape(-1, BLOCK, rows.shape[1]).transpose(0, 2, 1))


def sorted_index(name: str, values: Array) -> dict[str, Array]:
    """A column's values in rising order, unknown ones last, and the row of each."""
    rows = np.argsort(values, kind="stable")
    return {f"{name}.sorted": values[rows], f"{name}.rows": rows.astype(np.int32)}


class Segment:
    def __init__(self, folder: Path, record: SegmentRecord) -> None:
        self.record = record
        self.rows = record.rows
        self.live = record.live()
        self.arrays = {
            name: array for file in record.files for name, array in map_arrays(folder, file).items()
        }
        self.ragged = {
            name: Ragged(self.arrays[name], self.arrays[f"{name}.offsets"]) for name in _RAGGED
        }

    def track(self, row: int) -> Track:
        tempo = float(self.arrays["tempo"][row])
        return Track(
            chroma=self.ragged["chroma"].row(row),
            duration=float(self.arrays["duration"][row]),
            tempo=None if math.isnan(tempo) else tempo,
            kind=KINDS[self.arrays["kind"][row]],
            id=self.ragged["id"].text(row),
            title=self.ragged["title"].text(row),
            artist=self.ragged["artist"].text(row),
        )

    def origin(self, row: int) -> Origin:
        numbers = {field: self.arrays[field].item(row) for field in ORIGIN_TYPES}
        return Origin(path=self.ragged["path"].text(row), **numbers)

    def columns(self, rows: I64 | slice) -> Columns:
        """The columns that every track has, whatever its descriptors. A slice must be whole."""
        ragged = {
            name: column if isinstance(rows, slice) else column[rows]
            for name, column in self.ragged.items()
        }
        return {**ragged, **{name: self.arrays[name][rows] for name in _PLAIN}}

    def find(self, column: str, keys: U64) -> tuple[I64, I64]:
        """Every pair of a place in `keys` and a live row that has that key."""
        ordered = self.arrays[f"{column}.sorted"]
        first = ordered.searchsorted(keys)
        (hits,) = (ordered.take(first, mode="clip") == keys).nonzero()
        if not len(hits):
            return hits, hits
        counts = ordered.searchsorted(keys[hits], "right") - first[hits]
        places = hits.repeat(counts)
        within = np.arange(len(places)) - (counts.cumsum() - counts).repeat(counts)
        rows = self.arrays[f"{column}.rows"][first[places] + within].astype(np.int64)
        return places[self.live[rows]], rows[self.live[rows]]


def write_segment(
    folder: Path, parts: Sequence[Columns], derive: Callable[[ColumnReader], Mapping[str, Array]]
) -> SegmentRecord:
    """Write the parts' rows in order. `derive` adds or replaces arrays, given whole columns."""
    arrays: dict[str, list[Array]] = {}
    for name in parts[0]:
        pieces = [part[name] for part in parts]
        ragged = [piece for piece in pieces if isinstance(piece, Ragged)]
        arrays[name] = [piece.values if isinstance(piece, Ragged) else piece for piece in pieces]
        if ragged:
            lengths = np.concatenate([np.diff(piece.offsets) for piece in ragged])
            arrays[f"{name}.offsets"] = [offsets_of(lengths)]

    def whole(name: str) -> Array:
        return np.concatenate(arrays[name])

    ids = Ragged(whole("id"), whole("id.offsets")).texts()
    derived = {"id.order": np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int32)}
    for name in _KEYS:
        derived |= sorted_index(name, whole(name))
    arrays |= {name: [array] for name, array in (derived | dict(derive(whole))).items()}
    stem = new_stem("segment")
    index = write_flat_index(folder / f"{stem}.faiss", _FAISS_COLUMN, arrays.pop(_FAISS_COLUMN))
    others = write_arrays(folder / f"{stem}.arrays", arrays)
    return SegmentRecord(rows=len(ids), files=(index, others))
