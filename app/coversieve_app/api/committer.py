"""The process that makes a service's writes, apart from its queries and at a lower priority."""

import os
import queue
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from traceback import format_exc
from typing import NamedTuple

from coversieve.errors import CatalogError, CoversieveError, InputError, UnknownTrackError
from coversieve.extract.feature import Values
from coversieve.fields import Given
from coversieve.store.manifest import MANIFEST, read_manifest
from coversieve.track import Track
from coversieve_indexer import Writer
from coversieve_indexer.write.lock import POLL_SECONDS
from coversieve_indexer.write.stored_model import StoredModel

LOCK_SECONDS = 5
_NICENESS = 10
_GATHER_SECONDS = 0.08
"""From one commit to the next while writes come together, since each costs every replica some."""
_REST_SECONDS = 2 * POLL_SECONDS
"""Without the lock, in which another writer that is waiting finds it free."""


class Write(NamedTuple):
    number: int
    track_id: str
    change: Track | Given | None
    """The track to add, the values to set, or None to remove it."""


class Commit(NamedTuple):
    errors: dict[int, CoversieveError | None]
    """By the number of each write."""
    version: int = 0
    written: frozenset[str] = frozenset()
    """The files that it added."""


_Prepared = tuple[Write, dict[str, Values]]


def run(folder: Path, grace: float, link: Connection) -> None:
    """Answers `Write`s with `Commit`s, and ends with the service."""
    # A signal to both must not keep the service from finishing its requests.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    os.nice(_NICENESS)
    try:
        _Committer(folder, grace, link).receive()
    except (EOFError, OSError):
        os._exit(0)


class _Committer:
    """One thread computes features while another commits those that are ready."""

    def __init__(self, folder: Path, grace: float, link: Connection) -> None:
        self._folder, self._grace, self._link = folder, grace, link
        self._ready: queue.SimpleQueue[_Prepared] = queue.SimpleQueue()
        self._writer = self._new_writer()
        self._model: StoredModel | None = None

    def _new_writer(self) -> Writer:
        # If a catalog's volume is lost, no new one may grow in its place.
        self._is_new = not (self._folder / MANIFEST).exists()
        return Writer(self._folder, create=self._is_new, wait=LOCK_SECONDS, grace=self._grace)

    def receive(self) -> None:
        with suppress(CatalogError, OSError):
            if file := read_manifest(self._folder).model:
                self._model = StoredModel(self._folder, file)
                self._model.load()
        threading.Thread(target=self._commit_all, daemon=True).start()
        while True:
            write, features = self._link.recv(), {}
            if isinstance(write.change, Track) and (model := self._model):
                # The commit computes what is missing, and reports a faulty catalog.
                with suppress(CatalogError, OSError):
                    features[model.file.name] = model.extract(write.change)
            self._ready.put((write, features))

    def _commit_all(self) -> None:
        while True:
            batch = [self._ready.get()]
            batch += [self._ready.get() for _ in range(self._ready.qsize())]
            due = time.monotonic() + _GATHER_SECONDS * (len(batch) > 1)
            try:
                commit = self._commit(batch)
            except Exception as error:
                fault = error if isinstance(error, CatalogError) else CatalogError(format_exc())
                commit = Commit(dict.fromkeys((write.number for write, _ in batch), fault))
            with suppress(OSError):
                self._link.send(commit)
            time.sleep(max(due - time.monotonic(), _REST_SECONDS))

    def _commit(self, batch: list[_Prepared]) -> Commit:
        if self._is_new:
            self._writer = self._new_writer()
        with self._writer as writer:
            before = writer.engine.manifest.names()
            errors = {write.number: _apply(writer, write, features) for write, features in batch}
        manifest = writer.engine.manifest
        self._model = writer.engine.model if manifest.version else None
        return Commit(errors, manifest.version, frozenset(manifest.names() - before))


def _apply(writer: Writer, write: Write, features: dict[str, Values]) -> CoversieveError | None:
    try:
        if isinstance(write.change, Track):
            writer.run_add(write.change, features)
        elif write.change is None:
            writer.run_remove(write.track_id)
        else:
            writer.run_edit(write.track_id, write.change)
    except (InputError, UnknownTrackError) as error:
        return error
    return None
