"""Finds the tracks whose files are gone, as against those on a drive that is not mounted."""

import os
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from coversieve.progress import Progress
from coversieve_indexer.admit import is_gone
from coversieve_indexer.sources import Sources, Walk, is_within
from coversieve_indexer.writer import Stored, Writer


def vanished(writer: Writer, sources: Sources, walk: Walk, progress: Progress) -> Iterator[Stored]:
    """A source or a followed link is trusted only if the file of some track is still in it."""
    gone: dict[frozenset[str], list[Stored]] = defaultdict(list)
    present: set[str] = set()
    roots = {*sources.folders, *(source.root for source in sources.known), *walk.links}
    progress.stage("Looking for vanished files", writer.size)
    for segment in writer.segments:
        paths = segment.ragged["path"].texts()
        for row in np.flatnonzero(segment.live).tolist():
            if any(is_within(paths[row], folder) for folder in sources.folders):
                above = set(_ancestors(paths[row]))
                if not is_gone(paths[row]):
                    present |= above & roots
                elif above.isdisjoint(walk.unreadable):
                    gone[frozenset(above & roots)].append(Stored(segment, row))
        progress.advance(int(segment.live.sum()))
    for its_roots, tracks in gone.items():
        if its_roots <= present:
            yield from tracks
        else:
            empty = max(its_roots - present, key=len)
            progress.warn(f"{empty} holds none of its tracks' files, so they are kept. Mount it.")


def _ancestors(path: str) -> Iterator[str]:
    yield path
    while path != (path := os.path.dirname(path)):  # noqa: PTH120
        yield path
