"""One bounded pool of threads for every kernel in the process."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

Job = TypeVar("Job")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_helpers = ThreadPoolExecutor(max(CORES - 1, 1), thread_name_prefix="coversieve")


def spread(work: Callable[[Job], object], jobs: Sequence[Job]) -> None:
    """Run `work` on every job, in any order, on this thread and whichever helpers are free.

    The caller never waits for a helper that has not begun, so calls may nest and a busy pool
    only makes them serial.
    """
    waiting: SimpleQueue[Job] = SimpleQueue()
    for job in jobs:
        waiting.put(job)

    def drain() -> None:
        with suppress(Empty):
            while True:
                work(waiting.get_nowait())

    helping = [_helpers.submit(drain) for _ in range(min(CORES, len(jobs)) - 1)]
    drain()
    for helper in helping:
        if not helper.cancel():
            helper.result()
