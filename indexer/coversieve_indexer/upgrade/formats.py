"""Formats 1 and 2, whose segments are a FAISS file of bags and one file of all other arrays.

The two differ only in the descriptor that made their `progression` codes.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from coversieve.arrays import Array, Bool
from coversieve.extract.bags import BAGS
from coversieve.extract.feature import Feature, State
from coversieve.extract.music import MUSIC
from coversieve.extract.profile import PROFILE
from coversieve.extract.progression import PROGRESSION
from coversieve.store.columns import TABLES, Columns
from coversieve.store.files import StoredFile, verify
from coversieve.store.manifest import FORMAT, FeatureRecord, Manifest, read_fields
from coversieve.store.metadata import field_columns
from coversieve.store.segment import Segment, write_table
from coversieve_indexer.write.writer import SegmentWriter

_FEATURE_VERSION = 1
"""What their features are by today's count. One whose version has risen is computed again."""
_OVERRIDDEN_BITS = {"duration": 1, "tempo": 2, "title": 4, "artist": 8, "id": 0}


def read_any_manifest(folder: Path) -> Manifest:
    """An earlier format's segment is given as one table of everything, and its bags."""
    fields = read_fields(folder)
    if fields["format"] < FORMAT:
        for segment in fields["segments"]:
            bags, arrays = segment.pop("files")
            segment["tables"], segment["metadata"] = {"chroma": arrays}, ()
            segment["features"] = {"bags": {"version": 0, "files": [bags]}}
    return Manifest.model_validate(fields)


def split(writer: SegmentWriter, segment: Segment) -> None:
    """Copy the small arrays to files of their own. The chroma and the bags stay where they are."""
    old = segment.record.tables["chroma"]
    # A copy would give damaged bytes a good checksum.
    verify(writer.folder, old)

    def arrays_of(columns: Iterable[str]) -> dict[str, Array]:
        return {name: segment.arrays[name] for name in old.arrays if name.split(".")[0] in columns}

    def copied(feature: Feature, *files: StoredFile) -> FeatureRecord:
        states = {feature.state_column: np.full(segment.rows, State.PRESENT, np.uint8)}
        arrays = writer.write_file("segment", arrays_of(feature.columns) | states, feature.name)
        return FeatureRecord(version=_FEATURE_VERSION, files=(*files, arrays))

    tables = {"origin": writer.write_file("segment", arrays_of(TABLES["origin"]), "origin")}
    features = {
        PROFILE.name: copied(PROFILE),
        BAGS.name: copied(BAGS, *segment.record.features["bags"].files),
        PROGRESSION.name: copied(PROGRESSION),
    }
    tables["chroma"] = old.part(arrays_of(TABLES["chroma"]))
    metadata = write_table(writer.folder, "metadata", [_metadata_of(segment)])
    writer.revise(segment, tables=tables, metadata=(metadata,), features=features)


def _metadata_of(segment: Segment) -> Columns:
    columns: Columns = {}
    for field, bit in _OVERRIDDEN_BITS.items():
        texts = segment.ragged.get(field)
        values = texts.texts() if texts else segment.arrays[field].tolist()
        columns |= field_columns(field, values, segment.arrays["overridden"] & bit > 0)
    return columns


def described_with_noise(segment: Segment) -> Bool:
    """The tracks whose descriptor heard more than their music: every frame with some pitch."""
    chroma, music = segment.ragged["chroma"], segment.arrays["music.frames"]
    differs: Bool = (music < np.diff(chroma.offsets)) & (MUSIC.states(segment) == State.PRESENT)
    for row in np.flatnonzero(differs).tolist():
        pitches = np.ascontiguousarray(chroma.row(row).T)
        differs[row] = np.count_nonzero(pitches.max(axis=0) > pitches.min(axis=0)) != music[row]
    return differs
