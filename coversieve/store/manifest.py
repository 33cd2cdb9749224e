"""The one file that says what a catalog holds. Renaming it into place is the commit."""

import json
import os
import zlib
from base64 import b64decode, b64encode
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from xxhash import xxh3_128_hexdigest

from coversieve.arrays import Bool
from coversieve.errors import CatalogError, DamagedCatalogError, OutdatedCatalogError
from coversieve.results import Calibration
from coversieve.store.files import RESTORE, StoredFile

FORMAT = 3
MANIFEST = "manifest.json"
DRAFT = "manifest.json.draft"
LOCK = "writer.lock"
LEASE = "writer.lease"
_OPENING = b'{"coversieve_checksum":"'
_SEAL_SIZE = len(_OPENING) + 32 + len(b'",')


class Source(BaseModel, frozen=True):
    """A folder that was indexed, and the name that prefixes its IDs."""

    root: str
    name: str = ""
    read: dict[str, Any] | None = None
    """The reading options that were given for it, or None if they were not recorded."""
    inode: int | None = None
    """By which the folder is known after a rename."""


class Part(BaseModel, frozen=True):
    """Files and subfolders that are not named or read like the folder around them."""

    source: Source
    paths: tuple[str, ...]


class FeatureRecord(BaseModel, frozen=True):
    version: int
    files: tuple[StoredFile, ...]


class SegmentRecord(BaseModel, frozen=True):
    rows: int
    tables: dict[str, StoredFile]
    """A file for each of `columns.TABLES`."""
    metadata: tuple[StoredFile, ...]
    """All fields at first. An edit adds a file, and takes its fields' arrays off the others."""
    features: dict[str, FeatureRecord]
    removed: str = ""
    """A bit for each row, deflated and in base 64; empty if no row is removed."""

    def files(self) -> list[StoredFile]:
        """Each once, though a small segment may keep all its parts in the same."""
        features = (file for each in self.features.values() for file in each.files)
        files: dict[str, StoredFile] = {}
        for file in (*self.tables.values(), *self.metadata, *features):
            if (seen := files.setdefault(file.name, file)) is not file:
                files[file.name] = file.model_copy(update={"arrays": seen.arrays | file.arrays})
        return list(files.values())

    def live(self) -> Bool:
        if not self.removed:
            return np.ones(self.rows, np.bool_)
        bits = np.frombuffer(zlib.decompress(b64decode(self.removed)), np.uint8)
        live: Bool = np.unpackbits(bits, count=self.rows) == 0
        return live

    def with_live(self, live: Bool) -> "SegmentRecord":
        bits = b"" if live.all() else zlib.compress(np.packbits(~live).tobytes())
        return self.model_copy(update={"removed": b64encode(bits).decode()})


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    version: int = 0
    """Counts commits. Version 0 only claims the folder and cannot be queried."""
    committed_at: datetime
    model: StoredFile | None = None
    segments: tuple[SegmentRecord, ...] = ()
    sources: tuple[Source, ...] = ()
    parts: tuple[Part, ...] = ()
    mounts: tuple[str, ...] = ()
    """The folders in the sources at which a drive has been seen mounted."""
    skipped: StoredFile | None = None
    """Stamps of the files that hold no chroma, so that a rerun need not open them."""
    calibration: Calibration | None = None

    def files(self) -> list[StoredFile]:
        singles = [file for file in (self.model, self.skipped) if file]
        return singles + [file for segment in self.segments for file in segment.files()]

    def names(self) -> set[str]:
        return {file.name for file in self.files()}


def _seal(body: bytes) -> bytes:
    return _OPENING + xxh3_128_hexdigest(body).encode() + b'",'


def read_manifest(folder: Path) -> Manifest:
    return _parsed(folder, _content(folder))


@lru_cache(maxsize=1)  # a writer reads it before it has the lock, and again after
def _parsed(folder: Path, content: bytes) -> Manifest:
    fields = _fields(folder, content)
    if fields["format"] < FORMAT:
        raise OutdatedCatalogError.of(folder, f"the earlier format {fields['format']}")
    return Manifest.model_validate(fields)


def read_fields(folder: Path) -> dict[str, Any]:
    """The manifest as it is written, in this format or an earlier one."""
    return _fields(folder, _content(folder))


def _content(folder: Path) -> bytes:
    try:
        return (folder / MANIFEST).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise CatalogError(
            f"{folder} is not a catalog: it has no {MANIFEST}. Check the path, or build one with "
            "`coversieve index`."
        ) from None


def _fields(folder: Path, content: bytes) -> dict[str, Any]:
    path = folder / MANIFEST
    if content[:_SEAL_SIZE] != _seal(content[_SEAL_SIZE:]):
        raise DamagedCatalogError(
            f"{path} does not match its checksum: it is damaged, or not a catalog's. {RESTORE}"
        )
    fields: dict[str, Any] = json.loads(content)
    if fields["format"] > FORMAT:
        raise CatalogError(
            f"{folder} has catalog format {fields['format']}, and this release reads up to "
            f"{FORMAT}. Upgrade coversieve."
        )
    return fields


def is_uncommitted(folder: Path) -> bool:
    """Whether a folder is empty, or claimed by a writer that has committed nothing yet."""
    if (folder / MANIFEST).exists():
        return read_manifest(folder).version == 0
    harmless = (LOCK, LEASE, DRAFT, "lost+found", ".DS_Store", ".snapshot")
    return folder.is_dir() and all(path.name.startswith(harmless) for path in folder.iterdir())


def publish_manifest(folder: Path, manifest: Manifest) -> None:
    """Commit. The files that the manifest names must be synced already."""
    # Python's encoder, unlike pydantic's, can write folder names that are not valid Unicode.
    body = json.dumps(manifest.model_dump(), default=str).encode().removeprefix(b"{")
    with (folder / DRAFT).open("wb") as file:
        file.write(_seal(body) + body)
        file.flush()
        os.fsync(file.fileno())
    _sync_folder(folder)
    (folder / DRAFT).replace(folder / MANIFEST)
    _sync_folder(folder)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
