"""Fills the kernel cache by using each feature once: `python -m coversieve_app.compile_ahead`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from coversieve import Catalog
from coversieve.audio.analysis import from_samples
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.dedupe import dedupe
from coversieve.extract.query import Query
from coversieve.options import DedupeOptions
from coversieve.progress import Progress
from coversieve.reject.progression.best import Job, best_for
from coversieve.track import FRAME_RATE
from coversieve_app.api.live_catalog import warmed
from coversieve_app.cli.demo import build_demo_catalog
from coversieve_indexer import Writer
from coversieve_indexer.write import maintain


def compile_ahead() -> None:
    noise = np.random.default_rng(0).standard_normal(20 * SAMPLE_RATE, np.float32)
    heard = from_samples([noise * np.float32(0.1)])
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        build_demo_catalog(folder)
        catalog = warmed(Catalog.open(folder))
        # Only large catalogs are searched by their sketches.
        query = Query.of(catalog.snapshot, heard)
        best_for([Job(query, query.code(with_hub=False), 1, 1)], sketched=True)
        # A few new IDs and many are merged with the others by different kernels.
        for count in (1, len(catalog) // 10):
            with Writer(folder) as writer:
                for number in range(count):
                    writer.add(f"added/{number}", heard, vector=[1, number])
            catalog = warmed(catalog.reopened())
        album = np.concatenate(
            [catalog.track(each.id).chroma for each in catalog.tracks().tracks[:8]]
        )
        catalog.timeline(album, frame_rate=FRAME_RATE)
        dedupe(catalog.snapshot, Progress(), DedupeOptions())
        maintain.remove(folder, catalog.prune(heard, limit=1).ids)
        maintain.compact(folder)


if __name__ == "__main__":
    compile_ahead()
