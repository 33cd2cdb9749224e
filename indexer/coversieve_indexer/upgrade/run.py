"""The steps of an upgrade, which end in one commit."""

from pathlib import Path

from pydantic import BaseModel

from coversieve.extract import FEATURES
from coversieve.progress import Progress
from coversieve.store.manifest import FORMAT
from coversieve_indexer import GRACE_SECONDS
from coversieve_indexer.upgrade.formats import described_with_noise, read_any_manifest, split
from coversieve_indexer.upgrade.model import KeptAside, renew_model
from coversieve_indexer.workers.local import Workers
from coversieve_indexer.write.fill import fill
from coversieve_indexer.write.writer import SegmentWriter


class Upgrade(BaseModel):
    from_format: int
    format: int = FORMAT
    changed: bool
    computed: dict[str, int]
    """For how many tracks each feature had to be computed."""
    kept_aside: list[KeptAside]
    catalog_size: int
    catalog_version: int


def upgrade(
    catalog: Path, workers: Workers, progress: Progress | None = None, grace: float = GRACE_SECONDS
) -> Upgrade:
    progress = progress or Progress()
    with SegmentWriter.open(catalog, grace=grace, read=read_any_manifest) as writer:
        before = writer.manifest
        keeps_descriptor, kept_aside = renew_model(writer)
        outdated = None if keeps_descriptor else lambda segment: segment.live
        if before.format < FORMAT:
            progress.stage("Sorting the arrays into files", writer.size)
            for segment in list(writer.segments):
                split(writer, segment)
                progress.advance(int(segment.live.sum()))
            outdated = outdated or described_with_noise
        computed = {}
        for each in (feature for feature in FEATURES if feature.input == "chroma"):
            stale = outdated if each.model_part == "descriptor" else None
            computed[each.name] = fill(writer, each, workers, progress, stale)
        writer.amend(format=FORMAT)
        writer.publish()
        return Upgrade(
            from_format=before.format,
            changed=writer.manifest != before,
            computed={name: count for name, count in computed.items() if count},
            kept_aside=kept_aside,
            catalog_size=writer.size,
            catalog_version=writer.manifest.version,
        )
