"""Refuses flags that would alter stored tracks, unless that is asked for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from coversieve.errors import InputError
from coversieve_indexer.ingest.places import spelled
from coversieve_indexer.ingest.plan import Planner, stamp_of
from coversieve_indexer.ingest.reading import Reading, Task, reads_alike
from coversieve_indexer.ingest.sources import Sources, printable, takes_flags
from coversieve_indexer.ingest.vanished import Whereabouts
from coversieve_indexer.write.paths import innermost
from coversieve_indexer.write.writer import SegmentWriter, Stored


def refuse_changes(
    writer: SegmentWriter,
    sources: Sources,
    planner: Planner,
    whereabouts: Whereabouts,
    read: Callable[[Iterable[Task]], Iterator[list[Reading]]],
) -> None:
    """Only reading a file shows whether a flag matters to it, as its own word comes first."""
    before, now = sources.former, sources.places
    changed = [place for place in now if before.flags(place) != now.flags(place)]
    doubtful: dict[str, Stored] = {}
    for path, track in writer.tracks_in(changed):
        if takes_flags(path) and before.flags(path) != now.flags(path):
            origin = track.origin
            stamp = stamp_of(sources.found(path), origin.size, origin.modified_ns)
            if stamp != origin.stamp and not whereabouts.is_gone(path):
                doubtful.setdefault(path, track)
    tasks = (
        replace(planner.task(sources.found(path)), positions=[track.value("position")])
        for path, track in doubtful.items()
    )
    for reading in (reading for batch in read(tasks) for reading in batch):
        path = reading.task.found.path
        stored = doubtful[path].entry()
        again = reading.tracks.get(stored.origin.position)
        if again is None or not reads_alike(stored, again):
            raise InputError(printable(_refusal(path, sources)))


def _refusal(path: str, sources: Sources) -> str:
    place, before = innermost(path, sources.places), sources.former.flags(path)
    now = spelled(sources.places.flags(path) or {})
    if before is None:
        was, remedy = "flags that the catalog did not record", "Give the first flags once more"
    else:
        was, remedy = spelled(before), "Leave the flags out to keep that"
    return (
        f"{place} was indexed with {was}. Reading it with {now} could alter tracks such as "
        f"that of {path}, so nothing was changed. {remedy}, or give --reread to change it."
    )
