"""The newest version of a catalog that is open and warm."""

import threading
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from coversieve import Catalog, CatalogError, Lyrics, MissingDataError, Track
from coversieve.errors import OutdatedCatalogError
from coversieve.options import Rejectors
from coversieve.reject.vector import embedded
from coversieve.store.files import HeldFile, verify
from coversieve.store.manifest import MANIFEST, read_manifest
from coversieve.track import ChromaKind
from coversieve.vector import Vector
from coversieve_app.logs import log

POLL_SECONDS = 0.5
_RETRY_SECONDS = 3


class LiveCatalog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._refreshing = threading.Lock()
        self._seen: tuple[int, int, int] | None = None
        self._fault = ""
        self._held: dict[str, HeldFile] = {}
        self._outdated: list[HeldFile] = []
        """Those that the newest commit has dropped, or may have. No others are ever deleted."""
        self._needs_upgrade = False
        self.catalog: Catalog | None = None
        self.is_behind = False
        """Whether the newest commit could not be opened."""

    def current(self) -> Catalog:
        """Take it once for a request, so that the reply comes from one version."""
        if self.catalog is None and self._needs_upgrade:
            # Anyone may ask whether the service is ready, so the path is left out.
            raise CatalogError(self._fault.replace(str(self._folder), "The catalog", 1))
        if self.catalog is None:
            raise CatalogError(
                "The catalog is still opening, or has no tracks yet. Try again soon."
            )
        if any(file.is_lost() for file in self._outdated):
            raise CatalogError(
                "This replica's version of the catalog was deleted from its network volume, and "
                "the next is not open yet. Try again soon."
            )
        return self.catalog

    def follow(self, stop: threading.Event) -> None:
        while True:
            self.refresh()
            if stop.wait(_RETRY_SECONDS if self.is_behind else POLL_SECONDS):
                return

    def catch_up(self, version: int, written: Container[str]) -> bool:
        """Serve a commit of this service's own, or a later one. Returns whether that succeeded."""
        with self._refreshing:
            # A coarse clock can make two manifests look alike.
            self._seen = self._seen if self._version() >= version else None
            self._refresh(written)
            return self._version() >= version

    def _version(self) -> int:
        return 0 if self.catalog is None else self.catalog.snapshot.manifest.version

    def refresh(self) -> None:
        with self._refreshing:
            self._refresh(None)

    def _refresh(self, written: Container[str] | None) -> None:
        try:
            status = (self._folder / MANIFEST).stat()
            published = status.st_ino, status.st_mtime_ns, status.st_size
            if published != self._seen:
                self._swap_in_newest(written)
                self._seen, self._fault, self.is_behind = published, "", False
        except Exception as error:  # whatever it is, the last good version goes on serving
            self.is_behind, self._outdated = self.catalog is not None, list(self._held.values())
            self._seen = None
            if str(error) != self._fault:
                self._fault = str(error)
                log.warning("The catalog cannot be opened: %s", error)
            self._needs_upgrade = isinstance(error, OutdatedCatalogError)

    def _swap_in_newest(self, written: Container[str] | None) -> None:
        earlier, held = self.catalog, self._held
        if written is None:
            newest = read_manifest(self._folder).names()
            self._outdated = [file for name, file in held.items() if name not in newest]
            if any(file.is_lost() for name, file in held.items() if name in newest):
                earlier, held = None, {}
        opened = Catalog.open(self._folder) if earlier is None else earlier.reopened()
        snapshot, files = opened.snapshot, opened.snapshot.manifest.files()
        for file in files if self.catalog is not None else ():
            # Reading a file also warms it.
            if file.name not in held and file.name not in (written or ()):
                verify(self._folder, file)
        held = {file.name: held.get(file.name) or HeldFile(self._folder, file) for file in files}
        if earlier and earlier.snapshot.model_arrays is snapshot.model_arrays:
            _ = snapshot.id_order, snapshot.kinds
        else:
            warmed(opened)
        self.catalog, self._held, self._outdated = opened, held, []
        if written is None:
            log.info("Serving %r, version %d", opened, snapshot.manifest.version)


def warmed(catalog: Catalog) -> Catalog:
    """Run each kind of query once, so that no client waits for kernels to load."""
    for found in catalog.tracks(limit=1).tracks:
        catalog.tracks(found.id[:8], limit=1)
        probe = Track(catalog.track(found.id).chroma, found.duration, 120, ChromaKind.UNSPECIFIED)
        vector = Vector.of([1] * (embedded(catalog.snapshot).size or 1))
        probe = replace(probe, lyrics=Lyrics(" ".join(ascii_lowercase)), vector=vector)
        for name in Rejectors.model_fields:
            with suppress(MissingDataError):
                catalog.prune(probe, rejectors={name: {}}, limit=1)
        catalog.match(replace(probe, chroma=probe.chroma[:64]), top=1, shortlist=2)
    return catalog
