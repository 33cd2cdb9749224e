"""Hands writes to the committer, and answers each once it is durable and being served."""

import asyncio
import itertools
import multiprocessing
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from coversieve.errors import CatalogBusyError, CatalogError, CoversieveError
from coversieve.fields import Given
from coversieve_app.api import committer
from coversieve_app.api.committer import Commit, Write
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.logs import log
from coversieve_app.metrics import Metrics

_ANSWER_SECONDS = 0.002
"""Between a commit's answers. Clients answered at once come back at once, ahead of any query."""
_BUSY = "Another writer holds the catalog, so nothing was changed. Try again when it has finished."
_FAILED = "The write failed, and may or may not be stored. Send it again; the log has the cause."


class WriteQueue:
    def __init__(self, folder: Path, grace: float, live: LiveCatalog, metrics: Metrics) -> None:
        self._folder, self._grace, self._live, self._metrics = folder, grace, live, metrics
        self._numbers = itertools.count()
        self._sender = ThreadPoolExecutor(1)
        self._sending = threading.Lock()
        self._link: Connection | None = None
        self._waiting: dict[int, Future[int]] = {}

    def start(self) -> Connection:
        """The link to the committer, which is started unless it is running."""
        if self._link is None:
            # FAISS can hang in a forked child.
            context = multiprocessing.get_context("spawn")
            link, theirs = context.Pipe()
            with theirs:
                arguments = self._folder.absolute(), self._grace, theirs
                self._process = context.Process(target=committer.run, args=arguments)
                self._process.start()
            self._link = link
            threading.Thread(target=self._answer_all, args=[link], daemon=True).start()
        return self._link

    def close(self) -> None:
        if self._link:
            self._link = None
            self._process.kill()

    async def write(self, track_id: str, change: bytes | Given | None) -> int:
        """Returns the version that holds the change."""
        answer = Future[int]()
        answer.set_running_or_notify_cancel()  # once sent, it cannot be taken back
        write = Write(next(self._numbers), track_id, change)
        await asyncio.wrap_future(self._sender.submit(self._send, write, answer))
        return await asyncio.wrap_future(answer)

    def _send(self, write: Write, answer: Future[int]) -> None:
        with self._sending:
            link = self.start()
            self._waiting[write.number] = answer
            # If the committer has died, all that are waiting are about to be told.
            with suppress(OSError):
                link.send(write)

    def _answer_all(self, link: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._answer(link.recv())
        with self._sending, link:
            if self._link:
                log.error("The process that writes has died. The next write starts another.")
            self._link = None
            # Its link closes a moment before it can be reaped.
            self._process.kill()
            self._process.join()
            while self._waiting:
                self._waiting.popitem()[1].set_exception(CatalogError(_FAILED))

    def _answer(self, commit: Commit) -> None:
        errors = list(commit.errors.values())
        if count := errors.count(None):
            self._metrics.count_commit(count)
        is_served = not count or self._live.catch_up(commit.version, commit.written)
        if isinstance(errors[0], CatalogError):
            log.warning("%d writes were not committed: %s", len(errors), errors[0])
        for number, error in commit.errors.items():
            if error is None and is_served:
                self._waiting.pop(number).set_result(commit.version)
            else:
                self._waiting.pop(number).set_exception(_for_client(error))
            time.sleep(_ANSWER_SECONDS)


def _for_client(error: CoversieveError | None) -> CoversieveError:
    """A catalog's own errors name its path."""
    if isinstance(error, CatalogBusyError):
        return CatalogBusyError(_BUSY)
    return CatalogError(_FAILED) if error is None or isinstance(error, CatalogError) else error
