"""Decides what a track that was just read means for the catalog: new, changed, moved or refused."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from coversieve.store.columns import Entry, Origin, text_keys
from coversieve_indexer.extract import Reading, Task
from coversieve_indexer.metadata import Given, overrides, with_metadata
from coversieve_indexer.summary import Summary
from coversieve_indexer.writer import Stored, Writer


def is_gone(path: str) -> bool:
    """Only a file that is certainly not there. One that cannot be looked at may well be."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _is_as_recorded(origin: Origin) -> bool:
    try:
        status = Path(origin.path).stat()
    except OSError:
        return False
    return (status.st_size, status.st_mtime_ns) == (origin.size, origin.modified_ns)


class Admission:
    def __init__(
        self,
        writer: Writer,
        metadata: dict[str, Given],
        summary: Summary,
        may_replace: Callable[[Origin], bool],
    ) -> None:
        self._writer = writer
        self._metadata = metadata
        self._summary = summary
        self._may_replace = may_replace
        # By content and position: the IDs whose file is gone. Found once, as copies can be many.
        self._orphans: dict[int, dict[int, list[str]]] = {}

    def admit(self, readings: Sequence[Reading]) -> None:
        """Add the readings' tracks. A refusal joins its reading's problems."""
        ids = [track.id for reading in readings for track in reading.tracks.values()]
        holders = self._writer.find_ids(ids)
        self._find_orphans(
            {
                reading.content
                for reading in readings
                if any(track.id not in holders for track in reading.tracks.values())
            }
        )
        for reading in readings:
            task = reading.task
            file = (task.found.path, task.size, task.modified_ns, reading.content, task.stamp)
            for position, track in reading.tracks.items():
                origin = Origin(*file, position, reading.songs)
                entry = Entry(track, origin, reading.descriptors[position])
                if refusal := self._admit_one(entry, holders.get(track.id)):
                    reading.problems.append(refusal)

    def drop_outdated(self, tasks: Sequence[Task]) -> None:
        """Remove the tracks that files, now read in full, no longer hold."""
        held = self._writer.find("path_key", text_keys(task.found.path for task in tasks))
        for task, tracks in zip(tasks, held, strict=True):
            for track in tracks:
                if track.value("stamp") != task.stamp and track.origin.path == task.found.path:
                    self._writer.remove(track)
                    self._summary.removed += 1

    def _admit_one(self, entry: Entry, stored: Stored | None) -> str | None:
        new, track_id = entry.origin, entry.track.id
        old: Origin | None
        if track_id in self._writer.pending:
            stored, old = None, self._writer.pending[track_id].origin
        else:
            if stored is None or not stored.segment.live[stored.row]:
                stored = self._moved_from(new)
            old = stored.origin if stored else None
        carried: Given = {}
        if old is None:
            self._summary.added += 1
        elif old.stamp == new.stamp:
            return f"Two of the file's songs have the ID {track_id}; the first is kept. Remove one."
        elif old.path == new.path or old.content == new.content:
            if old.path != new.path and _is_as_recorded(old):
                self._summary.copies += 1
                return None
            self._summary.updated += old.path == new.path
            self._summary.moved += old.path != new.path
            carried = overrides(stored.entry()) if stored else {}
            if old.content != new.content:
                carried.pop("duration", None)
        elif self._may_replace(old):
            self._summary.updated += 1
        else:
            return (
                f"The ID {track_id} is taken by {old.path}. Give --replace to replace that track, "
                "or give this source a name of its own, as NAME=PATH."
            )
        if stored:
            self._writer.remove(stored)
        self._writer.add(with_metadata(entry, carried | self._metadata.get(track_id, {})))
        return None

    def _find_orphans(self, contents: set[int]) -> None:
        unseen = [content for content in contents if content not in self._orphans]
        for content, twins in zip(
            unseen, self._writer.find("content", np.array(unseen, np.uint64)), strict=True
        ):
            for twin in twins:
                orphans = self._orphans.setdefault(content, {})
                if is_gone(twin.origin.path):
                    orphans.setdefault(twin.value("position"), []).append(twin.id)

    def _moved_from(self, new: Origin) -> Stored | None:
        """The track that this song was before its file moved and its ID changed."""
        ids = self._orphans.get(new.content, {}).get(new.position, [])
        while ids:
            for stored in self._writer.find_ids([ids.pop()]).values():
                if stored.value("content") == new.content and is_gone(stored.origin.path):
                    return stored
        return None
