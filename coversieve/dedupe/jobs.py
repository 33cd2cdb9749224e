"""The pieces in which grouping is done, so that any thread, process or machine can take one."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from coversieve.arrays import U8, Array, Bool
from coversieve.extract.query import Query
from coversieve.kernels.pool import CORES, parallel_map
from coversieve.store.snapshot import Snapshot

Job = Callable[[Snapshot], Array]
"""It can be pickled, and knows tracks by the rank of their ID."""
Runner = Callable[[Snapshot, Iterable[Job]], Iterator[Array]]
"""Gives each job's outcome, in order."""


def on_threads(snapshot: Snapshot, jobs: Iterable[Job]) -> Iterator[Array]:
    jobs = iter(jobs)
    while some := list(islice(jobs, 4 * CORES)):
        yield from parallel_map(lambda job: job(snapshot), some)


def pieces(values: Array, size: int) -> list[Array]:
    return [values[first : first + size] for first in range(0, len(values), size)]


def by_row(snapshot: Snapshot, packed: U8) -> Bool:
    """Some tracks, which a job is given as a bit for each rank."""
    chosen = np.zeros(snapshot.rows, np.bool_)
    chosen[snapshot.id_order.rows] = np.unpackbits(packed, count=snapshot.size)
    return chosen


def query_among(snapshot: Snapshot, passing: Bool) -> Query:
    """One that only names some candidates, by catalog row, and is none of them itself."""
    return Query(snapshot, snapshot.track(snapshot.id_order.rows[0])).among(passing)
