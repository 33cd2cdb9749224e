"""Workers on a Dask cluster, which run the same jobs as the local pool."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from coversieve.errors import InputError
from coversieve_indexer.workers import Workers

_SECONDS_TO_CONNECT = 20


@contextmanager
def cluster_workers(address: str, paths: Sequence[Path]) -> Iterator[Workers]:
    """Every worker must run this release, and see `paths` under the same names."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask. Install coversieve's `cluster` extra.") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Start one.") from None
    with client:
        try:
            client.wait_for_workers(1, _SECONDS_TO_CONNECT)
        except TimeoutError:
            raise InputError(f"{address} has no workers. Start some with `dask worker`.") from None
        _check_workers(client, paths)
        # A pure task would be answered from memory, even if its file has changed.
        executor = client.get_executor(pure=False)
        try:
            yield Workers(sum(client.nthreads().values()), lambda _: executor, crash=KilledWorker)
        except Exception as error:
            # Losing the scheduler shows as one of several errors, some with no message.
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise InputError(
                f"The Dask scheduler at {address} went away. Start it, and run the command again."
            ) from error


def _check_workers(client: Any, paths: Sequence[Path]) -> None:
    ours = version("coversieve")
    for worker, theirs in client.run(version, "coversieve", on_error="return").items():
        if theirs != ours:
            raise InputError(f"The worker {worker} lacks coversieve {ours}. Install it there.")
    for path in paths:
        for worker, found in client.run(os.path.exists, str(path)).items():
            if not found:
                raise InputError(f"The worker {worker} cannot see {path}. Mount it there.")
