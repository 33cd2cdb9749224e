"""Runs the jobs of `dedupe` in local processes or on a Dask cluster."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import NoReturn

from coversieve.arrays import Array
from coversieve.dedupe.jobs import Job, Runner, on_threads
from coversieve.errors import CatalogError, DamagedCatalogError
from coversieve.kernels import pool
from coversieve.store.manifest import read_manifest
from coversieve.store.snapshot import Snapshot
from coversieve_indexer.workers.cluster import cluster_workers
from coversieve_indexer.workers.local import Workers

STATE = "dedupe"
"""The folder in a catalog where the work is saved."""
_MOST_ON_THREADS = 3000
"""With up to so many tracks, processes take longer to start than they save."""
_NOTHING_LOST = "Run `coversieve dedupe` again, which resumes."


@contextmanager
def runner(snapshot: Snapshot, jobs: int | None, scheduler: str | None) -> Iterator[Runner]:
    if not (jobs or scheduler) and snapshot.size <= _MOST_ON_THREADS:
        yield on_threads
        return
    paths = [snapshot.folder.absolute()]
    with cluster_workers(scheduler, paths) if scheduler else Workers(jobs) as workers:
        yield partial(_on_workers, workers)


def _on_workers(workers: Workers, snapshot: Snapshot, jobs: Iterable[Job]) -> Iterator[Array]:
    work = partial(_work, pickle.dumps((snapshot.folder.absolute(), snapshot.manifest)))
    return (outcome for (outcome,) in workers.map(work, ([job] for job in jobs), _crashed))


def _work(version: bytes, job: Job) -> Array:
    pool.CORES = 1  # the other cores have workers of their own
    return job(_opened(version))


@lru_cache(maxsize=1)
def _opened(version: bytes) -> Snapshot:
    """The one that the run began with, whatever has been committed since."""
    folder, manifest = pickle.loads(version)
    try:
        return Snapshot(folder, manifest)
    except DamagedCatalogError:
        if read_manifest(folder) == manifest:
            raise
        raise CatalogError(
            f"{folder} was rewritten before a worker could open it. {_NOTHING_LOST}"
        ) from None


def _crashed(_: Job) -> NoReturn:
    raise CatalogError(f"A worker was killed, perhaps for lack of memory. {_NOTHING_LOST}")
