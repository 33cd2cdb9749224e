"""The newest version of a catalog that is open and warm."""

import logging
import threading
from pathlib import Path

from coversieve import Catalog, CatalogError, Track
from coversieve.options import Rejectors
from coversieve.store.manifest import MANIFEST
from coversieve.track import ChromaKind

POLL_SECONDS = 0.5

_log = logging.getLogger("uvicorn.error")


class LiveCatalog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: tuple[int, int] | None = None
        self._fault = ""
        self.catalog: Catalog | None = None
        self.is_behind = False
        """Whether the newest commit could not be opened."""

    def current(self) -> Catalog:
        """Take it once for a request, so that the reply comes from one version."""
        if self.catalog is None:
            raise CatalogError(
                "The catalog is still opening, or has no tracks yet. Try again soon."
            )
        return self.catalog

    def follow(self, stop: threading.Event) -> None:
        while True:
            self.refresh()
            if stop.wait(POLL_SECONDS):
                return

    def refresh(self) -> None:
        try:
            status = (self._folder / MANIFEST).stat()
            published = status.st_ino, status.st_mtime_ns
            if published != self._seen:
                self.catalog = _warmed(Catalog.open(self._folder))
                self._seen, self._fault, self.is_behind = published, "", False
                _log.info(
                    "Serving %r, version %d", self.catalog, self.catalog.info().catalog_version
                )
        except Exception as error:  # whatever it is, the last good version goes on serving
            self.is_behind = self.catalog is not None
            if str(error) != self._fault:
                self._fault = str(error)
                _log.warning("The catalog cannot be opened: %s", error)


def _warmed(catalog: Catalog) -> Catalog:
    """Run each kind of query once, so that no client waits for kernels to load."""
    for found in catalog.tracks(limit=1).tracks:
        catalog.tracks(found.id[:8], limit=1)
        probe = Track(catalog.track(found.id).chroma, found.duration, 120, ChromaKind.UNSPECIFIED)
        for name in Rejectors.model_fields:
            if name != "tempo":
                catalog.prune(probe, rejectors={name: {}}, limit=1)
    return catalog
