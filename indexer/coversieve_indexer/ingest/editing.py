"""Gives a table's values to the tracks whose files were not read again."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from coversieve.fields import Given
from coversieve.progress import Progress
from coversieve.store.segment import Segment
from coversieve_indexer.write.writer import SegmentWriter

_IDS_PER_LOOKUP = 65_536


class Edited(NamedTuple):
    changed: set[str]
    unmatched: list[str]


def edit_tracks(writer: SegmentWriter, table: Mapping[str, Given], progress: Progress) -> Edited:
    ids = [track_id for track_id in table if track_id not in writer.pending]
    progress.stage("Applying the metadata", 2 * len(ids))
    by_segment: defaultdict[Segment, dict[int, Given]] = defaultdict(dict)
    unmatched = []
    for first in range(0, len(ids), _IDS_PER_LOOKUP):
        found = writer.find_ids(some := ids[first : first + _IDS_PER_LOOKUP])
        unmatched += [track_id for track_id in some if track_id not in found]
        for track_id, (segment, row) in found.items():
            by_segment[segment][row] = table[track_id]
        progress.advance(len(some))
    changed = set()
    for segment, rows in by_segment.items():
        changed.update(_edit_segment(writer, segment, rows))
        progress.advance(len(rows))
    return Edited(changed, unmatched)


def _edit_segment(writer: SegmentWriter, segment: Segment, rows: dict[int, Given]) -> list[str]:
    """Returns the IDs of the tracks that have a new value."""
    is_changed = np.zeros(segment.rows, np.bool_)
    for field in set().union(*rows.values()):
        values = {row: given[field] for row, given in rows.items() if field in given}
        places = np.fromiter(values, np.int64)
        stored = segment.values(field, places)
        differs = np.array([old != new for old, new in zip(stored, values.values(), strict=True)])
        is_changed[places[differs]] = True
        if due := places[differs | ~segment.is_given(field)[places]].tolist():
            writer.edit(segment, field, zip(due, map(values.__getitem__, due), strict=True))
    return segment.values("id", np.flatnonzero(is_changed))
