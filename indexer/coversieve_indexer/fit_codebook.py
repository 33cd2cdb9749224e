"""Fits the codebook. `python -m coversieve_indexer.fit_codebook CATALOG` refits the bundled one."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from coversieve.arrays import U8
from coversieve.models.codebook import WORDS, Codebook
from coversieve.models.fingerprint import Fitting, fingerprint
from coversieve.models.model import BUNDLED_MODEL, Model
from coversieve.store.snapshot import Snapshot
from coversieve.track import PITCHES

SEED = 2013
MAX_FRAMES = 2_000_000
MIN_FRAMES = 200 * WORDS
_ROUGH_FRAMES = 30_000
_FINAL_ROUNDS = 3


def fit_codebook(chromas: Sequence[U8], fallback: Codebook) -> Codebook:
    """K-Means on random sounding frames, or `fallback` if there are too few."""
    frames = np.concatenate([np.empty((0, PITCHES), np.uint8), *chromas])
    frames = frames[frames.any(axis=1)]
    frames = frames[np.random.default_rng(SEED).permutation(len(frames))[:MAX_FRAMES]]
    if len(frames) < MIN_FRAMES or len(np.unique(frames[:MIN_FRAMES], axis=0)) < 2 * WORDS:
        return fallback

    from sklearn.cluster import KMeans  # takes a second, which later runs do not need
    from threadpoolctl import threadpool_limits

    points = frames.astype(np.float32)
    # Converging on a few frames leaves little to do on all. One thread keeps the sums in order.
    with threadpool_limits(1):
        rough = KMeans(WORDS, n_init=1, random_state=SEED).fit(points[:_ROUGH_FRAMES])
        final = KMeans(
            WORDS, init=rough.cluster_centers_, max_iter=_FINAL_ROUNDS, tol=0, copy_x=False
        )
        centres = final.fit(points).cluster_centers_
    return Codebook(np.rint(centres).clip(0, 255).astype(np.uint8))


def first_model(chromas: Sequence[U8]) -> Model:
    """That of a new catalog: the shipped one, with a codebook of the catalog's own chroma."""
    bundled = Model.bundled()
    return replace(bundled, codebook=fit_codebook(chromas, bundled.codebook))


def sample_chroma(snapshot: Snapshot) -> list[U8]:
    """The chroma of random tracks, enough for `fit_codebook`."""
    chromas: list[U8] = []
    frames = 0
    for row in np.random.default_rng(SEED).permutation(snapshot.id_order.rows):
        chromas.append(snapshot.track(int(row)).chroma)
        frames += len(chromas[-1])
        if frames >= MAX_FRAMES:
            break
    return chromas


def main(catalog: Path) -> None:
    chromas, model = sample_chroma(Snapshot.open(catalog)), Model.bundled()
    fitting = Fitting.on(map(fingerprint, chromas), seed=SEED)
    model.refitted(fitting, codebook=fit_codebook(chromas, model.codebook)).save(BUNDLED_MODEL)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
