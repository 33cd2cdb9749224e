"""Runs jobs on a pool of processes, in order, with a bounded amount of work in flight."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from typing import Self, TypeVar

from coversieve.kernels.pool import CORES

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_BATCHES_PER_WORKER = 3


class Workers:
    def __init__(
        self,
        count: int | None,
        start: Callable[[int], Executor] | None = None,
        crash: type[Exception] = BrokenExecutor,
    ) -> None:
        """`start` makes an executor, whose futures raise `crash` when a worker dies."""
        self._crash = crash
        self._count = count or CORES
        self._start = start or _start_processes
        self._pool = self._start(self._count)
        self._spare: Workers | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        if self._spare:
            self._spare.__exit__()

    def map(
        self,
        work: Callable[[Job], Outcome],
        batches: Iterable[list[Job]],
        on_crash: Callable[[Job], Outcome],
    ) -> Iterator[list[Outcome]]:
        """Each batch's outcomes. A job that kills its worker has the outcome `on_crash` gives."""
        flying: deque[tuple[list[Job], Future[list[Outcome]]]] = deque()
        for batch in batches:
            flying.append((batch, self._submit(work, batch)))
            if len(flying) > _BATCHES_PER_WORKER * self._count:
                yield self._collect(work, *flying.popleft(), on_crash)
        while flying:
            yield self._collect(work, *flying.popleft(), on_crash)

    def _submit(self, work: Callable[[Job], Outcome], batch: list[Job]) -> Future[list[Outcome]]:
        # Ctrl-C is for this process alone. A worker started now inherits the block.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self._pool.submit(_run_batch, work, batch)
        except BrokenExecutor:
            self._pool.shutdown()
            self._pool = self._start(self._count)
            return self._pool.submit(_run_batch, work, batch)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _collect(
        self,
        work: Callable[[Job], Outcome],
        batch: list[Job],
        future: Future[list[Outcome]],
        on_crash: Callable[[Job], Outcome],
    ) -> list[Outcome]:
        try:
            return future.result()
        except self._crash:
            # One death fails every batch in flight. Only a job that dies alone is to blame.
            self._spare = self._spare or Workers(1, self._start, self._crash)
            return [self._spare._run_alone(work, job, on_crash) for job in batch]

    def _run_alone(
        self, work: Callable[[Job], Outcome], job: Job, on_crash: Callable[[Job], Outcome]
    ) -> Outcome:
        try:
            return self._submit(work, [job]).result()[0]
        except self._crash:
            return on_crash(job)


def _run_batch(work: Callable[[Job], Outcome], batch: list[Job]) -> list[Outcome]:
    return [work(job) for job in batch]


def _start_processes(count: int) -> Executor:
    # FAISS and HDF5 can hang in a forked child.
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _prepare_worker)


def _prepare_worker() -> None:
    import numpy  # noqa: F401  # loads the BLAS that is to be limited
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
