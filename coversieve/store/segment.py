"""An immutable batch of tracks: files for its tables, its metadata and each of its features."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coversieve.arrays import I64, U64, Array
from coversieve.fields import NUMBERS, OWN_FIELDS, PACKED, split
from coversieve.store.columns import KINDS, ORIGIN_TYPES, TABLES, Columns, Origin
from coversieve.store.files import StoredFile, map_arrays, new_stem, write_arrays, write_flat_index
from coversieve.store.manifest import SegmentRecord
from coversieve.store.metadata import (
    NO_VALUE,
    blank_columns,
    column_names,
    column_of,
    field_of,
    unpacked,
)
from coversieve.store.ragged import Ragged, offsets_of
from coversieve.track import Track

BLOCK = 16
"""Scans take this many rows at a time, so their arrays are padded to a multiple of it."""

_SORTED = ("id.key", "work_id.key", "path_key", "content", "duration", "tempo")


def padded(rows: int) -> int:
    return math.ceil(rows / BLOCK) * BLOCK


def interleave(rows: Array) -> Array:
    """(rows, words) as (blocks, words, 16): one vector load gives one word of 16 tracks."""
    whole = np.pad(rows, ((0, padded(len(rows)) - len(rows)), (0, 0)))
    return np.ascontiguousarray(whole.reshape(-1, BLOCK, rows.shape[1]).transpose(0, 2, 1))


def _sorted_index(name: str, values: Array) -> dict[str, Array]:
    """A column's values in rising order, unknown ones last, and the row of each."""
    rows = np.argsort(values, kind="stable")
    return {f"{name}.sorted": values[rows], f"{name}.rows": rows.astype(np.int32)}


class Segment:
    def __init__(self, folder: Path, record: SegmentRecord) -> None:
        self.record = record
        self.rows = record.rows
        self.live = record.live()
        self.arrays = {
            name: array
            for file in record.files()
            for name, array in map_arrays(folder, file).items()
        }
        self.ragged = {
            name: Ragged(values, self.arrays[f"{name}.offsets"])
            for name, values in self.arrays.items()
            if f"{name}.offsets" in self.arrays
        }
        names = (name for file in record.metadata for name in file.arrays)
        self.fields = sorted(field_of(name) for name in names if name.endswith(".given"))
        """Those that are stored. All tracks here lack any other."""
        self.derived: dict[str, Array] = {}
        """What readers have worked out from the files, for every version that has them."""

    def track(self, row: int) -> Track:
        own, others = split({name: self.value(name, row) for name in self.fields})
        return Track(
            chroma=self.ragged["chroma"].row(row),
            kind=KINDS[self.arrays["kind"][row]],
            fields={name: value for name, value in others.items() if value},
            **own,
        )

    def value(self, field: str, row: int) -> Any:
        if field in NUMBERS:
            return None if math.isnan(number := self.arrays[field].item(row)) else number
        texts = self.ragged.get(column_of(field))
        if field in PACKED:
            return None if texts is None else unpacked(field, texts.row(row))
        return "" if texts is None else texts.text(row)

    def values(self, field: str, rows: I64) -> list[Any]:
        if field in (*NUMBERS, *PACKED) or field not in self.fields:
            return [self.value(field, row) for row in rows.tolist()]
        return self.ragged[column_of(field)].texts_at(rows)

    def keys(self, field: str) -> U64:
        """Each row's `value_keys`."""
        stored = self.arrays.get(f"{column_of(field)}.key")
        return np.full(self.rows, NO_VALUE) if stored is None else stored

    def is_given(self, field: str) -> Array:
        stored = self.arrays.get(f"{column_of(field)}.given")
        return np.zeros(self.rows, np.bool_) if stored is None else stored

    def given(self, row: int) -> frozenset[str]:
        return frozenset(field for field in self.fields if self.is_given(field)[row])

    def origin(self, row: int) -> Origin:
        numbers = {field: self.arrays[field].item(row) for field in ORIGIN_TYPES}
        return Origin(path=self.ragged["path"].text(row), **numbers)

    def columns(self, table: str, rows: I64 | None = None) -> Columns:
        """Of some rows, or of all."""
        return self._columns(TABLES[table], rows)

    def metadata(self, field: str, rows: I64 | None = None) -> Columns:
        if field not in self.fields:
            return blank_columns(field, self.rows if rows is None else len(rows))
        return self._columns(column_names(field), rows)

    def _columns(self, names: Iterable[str], rows: I64 | None) -> Columns:
        whole = {name: self.ragged.get(name) or self.arrays[name] for name in names}
        return whole if rows is None else {name: column[rows] for name, column in whole.items()}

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


def open_segments(
    folder: Path, records: Iterable[SegmentRecord], earlier: Iterable[Segment] = ()
) -> list[Segment]:
    """They share the mappings of those `earlier` ones that have the same files."""
    known, segments = {segment.record.names(): segment for segment in earlier}, []
    for record in records:
        if segment := copy.copy(known.get(record.names())):
            segment.record, segment.live = record, record.live()
        segments.append(segment or Segment(folder, record))
    return segments


def other_fields(segments: Sequence[Segment]) -> list[str]:
    """The fields that some live track has, apart from a `Track`'s own."""
    found = set(OWN_FIELDS)
    for segment in segments:
        unseen = (field for field in segment.fields if field not in found)
        found.update([f for f in unseen if (segment.live & (segment.keys(f) != NO_VALUE)).any()])
    return sorted(found.difference(OWN_FIELDS))


def write_table(folder: Path, table: str, parts: Sequence[Columns]) -> StoredFile:
    path = folder / f"{new_stem('segment')}.{table}.arrays"
    return write_arrays(path, table_arrays(table, parts))


def table_arrays(table: str, parts: Sequence[Columns]) -> dict[str, list[Array]]:
    """The parts' rows in order, with the indexes by which they are found."""
    arrays: dict[str, list[Array]] = {}
    for name in TABLES.get(table) or parts[0]:
        pieces = [part[name] for part in parts]
        arrays[name] = [piece.values if isinstance(piece, Ragged) else piece for piece in pieces]
        derived = _sorted_index(name, np.concatenate(arrays[name])) if name in _SORTED else {}
        if ragged := [piece for piece in pieces if isinstance(piece, Ragged)]:
            lengths = np.concatenate([np.diff(piece.offsets) for piece in ragged])
            derived[f"{name}.offsets"] = offsets_of(lengths)
        if name == "id":
            ids = [text for piece in ragged for text in piece.texts()]
            derived["id.order"] = np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int32)
        arrays |= {name: [array] for name, array in derived.items()}
    return arrays


def write_feature(
    folder: Path, feature: str, arrays: Mapping[str, Array], faiss_column: str | None = None
) -> tuple[StoredFile, ...]:
    stem, files = f"{new_stem('segment')}.{feature}", []
    if faiss_column:
        files.append(write_flat_index(folder / f"{stem}.faiss", faiss_column, arrays[faiss_column]))
    others = {name: [array] for name, array in arrays.items() if name != faiss_column}
    return (*files, write_arrays(folder / f"{stem}.arrays", others))
