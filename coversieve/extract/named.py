"""The tracks that a user's file means, by IDs that may be written a little differently."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from coversieve.arrays import I64
from coversieve.errors import InputError
from coversieve.formats import cells, is_audio, is_known
from coversieve.store.snapshot import Snapshot


def rows_despite_spelling(snapshot: Snapshot, names: Sequence[str]) -> I64:
    """The catalog row of each, or -1. A name may have a file's suffix too many or too few."""
    rows = snapshot.rows_of(names)
    for place in np.flatnonzero(rows < 0).tolist():
        if (plain := cells.wording(names[place])) != names[place]:
            rows[place] = snapshot.rows_of([plain])[0]
        if rows[place] < 0:
            rows[place] = _row_despite_suffix(snapshot, names[place])
    return rows


def rows_named(snapshot: Snapshot, names: Sequence[str]) -> I64:
    """Likewise, but a name may also be a path that ends in an ID. No two may mean one track."""
    rows = snapshot.rows_of(names)
    tails = {place: _tails(names[place]) for place in np.flatnonzero(rows < 0).tolist()}
    while tried := {at: tail for at, more in tails.items() if (tail := next(more, None))}:
        rows[list(tried)] = rows_despite_spelling(snapshot, list(tried.values()))
        tails = {place: tails[place] for place in tried if rows[place] < 0}
    order = np.argsort(rows, kind="stable")
    for at in np.flatnonzero((np.diff(rows[order]) == 0) & (rows[order[1:]] >= 0))[:1]:
        first, second = (names[place] for place in order[at : at + 2])
        raise InputError(f"{first!r} and {second!r} are the same track. Keep one.")
    return rows


def _tails(name: str) -> Iterator[str]:
    """Longest first, each with its suffix and without, as a system may have read another format."""
    parts = name.replace("\\", "/").split("/")
    for tail in dict.fromkeys([name, *("/".join(parts[at:]) for at in range(len(parts)))]):
        stem, suffix = os.path.splitext(tail)  # noqa: PTH122
        yield from filter(None, [tail, stem * is_known(suffix)])


def _row_despite_suffix(snapshot: Snapshot, track_id: str) -> int:
    """The one track that fits, or -1."""
    stem, suffix = os.path.splitext(track_id)  # noqa: PTH122
    if not is_audio(suffix):
        return int(snapshot.rows_of([stem])[0])
    order, fitting = snapshot.id_order, []
    for row in order.rows[bisect_left(order.rows, f"{track_id}.", key=order.ids.text) :]:
        found = order.ids.text(row)
        if not found.startswith(f"{track_id}."):
            break
        if os.path.splitext(found)[0] == track_id:  # noqa: PTH122
            fitting.append(int(row))
    return fitting[0] if len(fitting) == 1 else -1
