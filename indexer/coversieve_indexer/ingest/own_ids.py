"""Puts the user's own ID on a file that was just read. It stays when the file changes or moves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from coversieve.store.columns import text_keys
from coversieve_indexer.ingest.reading import Reading
from coversieve_indexer.ingest.vanished import is_as_recorded
from coversieve_indexer.write.writer import SegmentWriter, Stored


class OwnIds:
    def __init__(self, writer: SegmentWriter, listed: Mapping[str, str]) -> None:
        """`listed` has the ID of each path in this run's table."""
        self._writer, self._listed = writer, listed
        self._were_given = any(segment.is_given("id").any() for segment in writer.segments)
        self._claimed = set(listed.values())

    def give(self, readings: Sequence[Reading]) -> set[str]:
        """Returns the IDs that it gave."""
        single = [each for each in readings if each.songs == 1 and each.tracks]
        ids = [self._listed.get(each.task.found.path) for each in single]
        if self._were_given:
            contents = np.array([each.content for each in single], np.uint64)
            alike = self._writer.find("content", contents)
            there = self._writer.find("path_key", text_keys(r.task.found.path for r in single))
            ids = [
                own or self._earlier(*found) for own, *found in zip(ids, alike, there, strict=True)
            ]
        for reading, own in zip(single, ids, strict=True):
            if own:
                reading.tracks[0] = replace(reading.tracks[0], id=own)
        return set(filter(None, ids))

    def _earlier(self, alike: list[Stored], there: list[Stored]) -> str | None:
        """That of the same bytes, if they are here or have left their place; else this place's."""
        same = [track for track in there if track in alike]
        moved = (track for track in alike if _is_named(track) and not is_as_recorded(track.origin))
        for track in same or [*moved, *there]:
            if _is_named(track) and track.id not in self._claimed:
                self._claimed.add(track.id)
                return track.id
        return None


def _is_named(track: Stored) -> bool:
    return bool(track.segment.is_given("id")[track.row])
