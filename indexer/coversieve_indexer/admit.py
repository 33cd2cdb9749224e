"""Decides what a track that was just read means for the catalog: new, changed, moved or refused."""

import os
from collections import defaultdict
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
        may_replace: Callable[[str, str], bool],
    ) -> None:
        """`may_replace` takes the path of the file that holds an ID, and of one that claims it."""
        self._writer = writer
        self._metadata = metadata
        self._summary = summary
        self._may_replace = may_replace
        # Both by a file's content and a song's position, which a recording keeps when it moves.
        self._orphans: dict[tuple[int, int], list[str]] = defaultdict(list)
        self._left_behind: dict[tuple[int, int], Given] = {}
        # Contents that several tracks have are looked into once, as they can be very many.
        self._common: set[int] = set()

    def admit(self, readings: Sequence[Reading]) -> None:
        """Add the readings' tracks. A refusal joins its reading's problems."""
        ids = [track.id for reading in readings for track in reading.tracks.values()]
        holders = self._writer.find_ids(ids)
        self._look_for_twins([reading for reading in readings if reading.tracks])
        for reading in readings:
            task = reading.task
            file = (task.found.path, task.size, task.modified_ns, reading.content, task.stamp)
            for position, track in reading.tracks.items():
                origin = Origin(*file, position, reading.songs)
                entry = Entry(track, origin, reading.descriptors[position])
                holder = holders.get(track.id)
                if refusal := self._admit_one(entry, holder if holder and holder.live else None):
                    reading.problems.append(refusal)
        emptied = [reading for reading in readings if reading.holds_no_chroma]
        for reading, held in zip(emptied, self._held([each.task for each in emptied]), strict=True):
            if held:
                reading.holds_no_chroma = False
                reading.problems.append("The file no longer holds chroma. Restore or delete it.")

    def drop_outdated(self, tasks: Sequence[Task]) -> None:
        """Remove the tracks that files, now read in full, no longer hold."""
        for task, tracks in zip(tasks, self._held(tasks), strict=True):
            for track in tracks:
                if track.value("stamp") != task.stamp and track.origin.path == task.found.path:
                    self._writer.remove(track)
                    self._summary.removed += 1

    def _held(self, tasks: Sequence[Task]) -> list[list[Stored]]:
        return self._writer.find("path_key", text_keys(task.found.path for task in tasks))

    def _admit_one(self, entry: Entry, holder: Stored | None) -> str | None:
        new, track_id = entry.origin, entry.track.id
        before = self._writer.pending.get(track_id) or (holder and holder.entry())
        if before is None:
            predecessor, carried = self._predecessor(new)
            self._summary.moved += predecessor is not None
            self._summary.added += predecessor is None
        elif (old := before.origin).stamp == new.stamp and old.position != new.position:
            return f"Two of the file's songs have the ID {track_id}; the first is kept. Remove one."
        elif old.content == new.content:
            if old.path != new.path and _is_as_recorded(old):
                self._summary.copies += 1
                return None
            predecessor, carried = None, overrides(before)
            self._summary.updated += old.path == new.path
            self._summary.moved += old.path != new.path
        elif old.path == new.path or self._may_replace(old.path, new.path):
            predecessor, carried = self._predecessor(new)
            if given := overrides(before):
                self._left_behind[old.content, old.position] = given
            if old.path == new.path and not (predecessor or carried):
                carried = {field: value for field, value in given.items() if field != "duration"}
            self._summary.updated += 1
        else:
            return (
                f"The ID {track_id} is taken by {old.path}. Give --replace to replace that track, "
                "or give this source a name of its own, as NAME=PATH."
            )
        for outdated in filter(None, (holder, predecessor)):
            self._writer.remove(outdated)
        self._writer.add(with_metadata(entry, carried | self._metadata.get(track_id, {})))
        return None

    def _look_for_twins(self, readings: Sequence[Reading]) -> None:
        """Note the committed tracks of the same content whose files have moved on."""
        paths = {each.content: each.task.found.path for each in readings}
        contents = [content for content in paths if content not in self._common]
        found = self._writer.find("content", np.array(contents, np.uint64))
        for content, twins in zip(contents, found, strict=True):
            if len(twins) > 1:
                self._common.add(content)
            for twin in twins:
                origin = twin.origin
                if is_gone(origin.path):
                    self._orphans[content, origin.position].append(twin.id)
                elif origin.overridden and (
                    origin.path == paths[content] or not _is_as_recorded(origin)
                ):
                    self._left_behind[content, origin.position] = overrides(twin.entry())

    def _predecessor(self, new: Origin) -> tuple[Stored | None, Given]:
        """The track that a song was before its file moved, and the metadata that it had."""
        ids = self._orphans.get((new.content, new.position), [])
        while ids:
            for stored in self._writer.find_ids([ids.pop()]).values():
                if stored.value("content") == new.content and is_gone(stored.origin.path):
                    return stored, overrides(stored.entry())
        return None, self._left_behind.pop((new.content, new.position), {})
