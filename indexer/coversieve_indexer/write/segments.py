"""Writes the files of a new segment, and those of a segment's edited metadata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from coversieve.extract import FEATURES
from coversieve.fields import LYRICS, OWN_FIELDS
from coversieve.lyrics import Lyrics
from coversieve.models.model import Model
from coversieve.store.columns import TABLES, Columns, Entry, columns_of, joined
from coversieve.store.files import StoredFile
from coversieve.store.manifest import FeatureRecord, SegmentRecord
from coversieve.store.metadata import column_names, field_columns, field_of, is_blank
from coversieve.store.segment import Segment, write_table

Edits = Mapping[str, Mapping[int, Any]]
"""New values, by field and row."""


def write_merged(
    folder: Path, old: Sequence[Segment], added: Sequence[Entry], model: Callable[[], Model]
) -> SegmentRecord:
    """One segment with the live rows of some others, and then the added tracks."""
    live = {segment: np.flatnonzero(segment.live) for segment in old}
    kept = {segment: None if segment.live.all() else live[segment] for segment in old}
    new = [columns_of(added)] if added else []
    tables = {
        table: write_table(folder, table, [each.columns(table, kept[each]) for each in old] + new)
        for table in TABLES
    }

    fields = {*OWN_FIELDS, *(field for segment in old for field in segment.fields)}
    fields.update(field for entry in added for field in (*entry.track.fields, *entry.given))
    parts: list[Columns] = [{} for _ in (*old, *new)]
    for field in sorted(fields):
        for part, segment in zip(parts, old, strict=False):
            part |= segment.metadata(field, kept[segment])
        if added:
            values = [entry.track.value(field) for entry in added]
            parts[-1] |= field_columns(field, values, [field in entry.given for entry in added])
    metadata = _write_metadata(folder, sorted(fields), parts)

    features = {}
    for feature in FEATURES:
        extracted = [entry.features for entry in added]
        if feature.input == "text":
            if is_blank(LYRICS, parts):
                continue
            # A table or an edit may have given other words since a worker read the file.
            extracted = [feature.extract(entry.track, model()) for entry in added]
        pieces = [feature.read(segment, rows) for segment, rows in live.items()]
        pieces += [feature.stacked(extracted)]
        whole = {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}
        features[feature.name] = feature.write(folder, whole)
    rows = len(added) + sum(map(len, live.values()))
    return SegmentRecord(rows=rows, tables=tables, metadata=metadata, features=features)


def write_edited(folder: Path, segment: Segment, edits: Edits) -> tuple[StoredFile, ...]:
    """The segment's metadata files from now on."""
    columns: Columns = {}
    for field, values in edits.items():
        order = np.arange(segment.rows)
        order[list(values)] = segment.rows + np.arange(len(values))
        new = field_columns(field, list(values.values()), np.ones(len(values), np.bool_))
        columns |= {n: joined(old, new[n])[order] for n, old in segment.metadata(field).items()}
    files = []
    for file in segment.record.metadata:
        if arrays := {n: place for n, place in file.arrays.items() if field_of(n) not in edits}:
            files.append(file.model_copy(update={"arrays": arrays}))
    return (*files, *_write_metadata(folder, list(edits), [columns]))


def write_text_features(
    folder: Path, segment: Segment, lyrics: Mapping[int, Lyrics | None], model: Model
) -> dict[str, FeatureRecord]:
    """Those of a segment in which some rows have new lyrics."""
    tracks = [replace(segment.track(row), lyrics=each) for row, each in lyrics.items()]
    records = {}
    for feature in (each for each in FEATURES if each.input == "text"):
        values = feature.read(segment, np.arange(segment.rows))
        for name, new in feature.stacked([feature.extract(each, model) for each in tracks]).items():
            values[name][list(lyrics)] = new
        records[feature.name] = feature.write(folder, values)
    return records


def _write_metadata(
    folder: Path, fields: Sequence[str], parts: Sequence[Columns]
) -> tuple[StoredFile, ...]:
    names = [n for field in fields if not is_blank(field, parts) for n in column_names(field)]
    return (write_table(folder, "metadata", [{n: part[n] for n in names} for part in parts]),)
