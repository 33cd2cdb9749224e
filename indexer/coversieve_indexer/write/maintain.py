"""The small changes to a catalog, and the check of its bytes."""

from collections.abc import Sequence
from pathlib import Path

from coversieve.errors import DamagedCatalogError, UnknownTrackError
from coversieve.kernels.pool import parallel_map
from coversieve.progress import Progress
from coversieve.results import Calibration
from coversieve.store import files
from coversieve.store.manifest import read_manifest
from coversieve.track import normalize_id
from coversieve_indexer import GRACE_SECONDS
from coversieve_indexer.write.public import Writer
from coversieve_indexer.write.writer import SegmentWriter


def remove(catalog: Path, ids: Sequence[str], grace: float = GRACE_SECONDS) -> int:
    """Remove all of the tracks in one commit, or none if an ID is unknown."""
    distinct = dict.fromkeys(map(normalize_id, ids))
    with Writer(catalog, create=False, grace=grace) as writer:
        try:
            for track_id in distinct:
                writer.remove(track_id)
        except UnknownTrackError as error:
            raise UnknownTrackError(f"{error} So far, nothing was removed.") from None
    return len(distinct)


def compact(catalog: Path, grace: float = GRACE_SECONDS) -> None:
    """Merge small segments and drop removed tracks. No answer changes."""
    with SegmentWriter.open(catalog, grace=grace) as writer:
        writer.commit(compact=True)


def store_calibration(
    catalog: Path, calibration: Calibration, grace: float = GRACE_SECONDS
) -> None:
    with SegmentWriter.open(catalog, grace=grace) as writer:
        writer.amend(calibration=calibration)
        writer.commit()


def verify(catalog: Path, progress: Progress | None = None) -> list[files.StoredFile]:
    """Check every byte of the current version, and return its files. Names all that are damaged."""
    progress = progress or Progress()
    faults: dict[str, str | None] = {}

    def fault_of(file: files.StoredFile) -> str | None:
        try:
            files.verify(catalog, file)
        except DamagedCatalogError as error:
            return str(error)
        finally:
            progress.advance(file.size)
        return None

    manifest = read_manifest(catalog)
    while True:
        unchecked = [file for file in manifest.files() if file.name not in faults]
        progress.stage("Verifying", sum(file.size for file in unchecked))
        faults |= zip(
            (file.name for file in unchecked), parallel_map(fault_of, unchecked), strict=True
        )
        damage = [fault for file in manifest.files() if (fault := faults[file.name])]
        if not damage:
            return manifest.files()
        # A file that a commit has deleted meanwhile is no damage.
        checked, manifest = manifest, read_manifest(catalog)
        if manifest == checked:
            raise DamagedCatalogError("\n".join(damage))
