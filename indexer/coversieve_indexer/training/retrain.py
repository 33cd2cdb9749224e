"""Refits a catalog's model to its own tracks, and recomputes what depends on it in one commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from coversieve.arrays import F32, I64, Array
from coversieve.errors import InputError
from coversieve.evaluate.experiment import seen_in_training
from coversieve.evaluate.labels import Works
from coversieve.evaluate.metrics import average_precision, cover_ranks
from coversieve.extract import FEATURES
from coversieve.extract.stored import model_of
from coversieve.models.descriptor import Descriptor
from coversieve.models.rolls import cosines
from coversieve.progress import Progress
from coversieve.store.snapshot import Snapshot
from coversieve_indexer import GRACE_SECONDS
from coversieve_indexer.fit_codebook import SEED, fit_codebook, sample_chroma
from coversieve_indexer.workers.local import Workers
from coversieve_indexer.write.fill import fill
from coversieve_indexer.write.writer import SegmentWriter

MIN_WORKS = 20
_SHARE_SET_ASIDE = 0.25
_MOST_WORKS_SET_ASIDE = 500
_MOST_VERSIONS_SET_ASIDE = 10
_DISTRACTORS = 5000


class Comparison(BaseModel):
    """The old and the new descriptor, on works that neither was fitted on."""

    works_fitted: int
    works_set_aside: int
    old_mean_average_precision: float
    new_mean_average_precision: float
    kept: str
    labels_from_dedupe: bool
    """If so, both figures tell only how far a descriptor agrees with `dedupe`."""


class Retraining(BaseModel):
    catalog_size: int
    catalog_version: int
    descriptor: Comparison | None
    codebook_only_because: str | None = None
    """If the catalog's work IDs were to be trained on, and could not be."""


@dataclass(frozen=True)
class Tuning:
    """How to find the labelled works of a catalog, and how long to train on them."""

    works: Callable[[Snapshot], Works] | None = None
    """None for the catalog's work IDs, if they will do."""
    steps: int | None = None


def retrain(
    catalog: Path,
    workers: Workers,
    progress: Progress,
    tuning: Tuning | None,
    grace: float = GRACE_SECONDS,
) -> Retraining:
    with SegmentWriter.open(catalog, grace=grace) as writer:
        snapshot = Snapshot(catalog, writer.manifest)
        old, comparison, split, obstacle = model_of(snapshot), None, None, None
        refitted: dict[str, Any] = {}
        try:
            split = tuning and _trainable(snapshot, tuning)
        except InputError as error:
            if tuning and tuning.works:
                raise
            obstacle = str(error)
        if tuning and split:
            descriptor, comparison = _better_descriptor(snapshot, *split, tuning.steps, progress)
            if descriptor is not old.descriptor:
                refitted["descriptor"] = descriptor
        progress.stage("Fitting the codebook")
        codebook = fit_codebook(sample_chroma(snapshot), old.codebook)
        if not np.array_equal(codebook.words, old.codebook.words):
            refitted["codebook"] = codebook
        if refitted:
            writer.set_model(replace(old, **refitted))
            for feature in FEATURES:
                if feature.model_part in refitted:
                    fill(writer, feature, workers, progress, lambda segment: segment.live)
            writer.commit()
        return Retraining(
            catalog_size=writer.size,
            catalog_version=writer.manifest.version,
            descriptor=comparison,
            codebook_only_because=obstacle,
        )


def _trainable(snapshot: Snapshot, tuning: Tuning) -> tuple[Works, I64]:
    """The works, and which of them are new to the model."""
    works = (tuning.works or Works.by_work_id)(snapshot)
    if works.from_dedupe and not tuning.works:
        raise InputError(
            "The catalog's work IDs come from `dedupe`, and so hold only the covers that the model "
            "finds already. To train on them all the same, give their table as --labels."
        )
    if not find_spec("torch"):
        raise InputError(
            "Training on labels needs PyTorch. Install coversieve with its `train` extra, or give "
            "--codebook-only."
        )
    unseen = np.flatnonzero(~seen_in_training(snapshot, works))
    if len(unseen) < MIN_WORKS:
        raise InputError(
            f"Training needs {MIN_WORKS} works with two versions in the catalog that the model has "
            f"not been fitted on, and the labels give {len(unseen)}. Label more."
        )
    return works, unseen


def _better_descriptor(
    snapshot: Snapshot, works: Works, unseen: I64, steps: int | None, progress: Progress
) -> tuple[Descriptor, Comparison]:
    old, chance = model_of(snapshot).descriptor, np.random.default_rng(SEED)
    unseen = chance.permutation(unseen)
    aside = set(
        unseen[: min(round(_SHARE_SET_ASIDE * len(unseen)), _MOST_WORKS_SET_ASIDE)].tolist()
    )
    fitted = [
        (work, row) for work, rows in enumerate(works.rows) if work not in aside for row in rows
    ]

    from coversieve_indexer.training.fit import FINE_TUNING_STEPS, fit_descriptor

    steps = steps or FINE_TUNING_STEPS
    progress.stage("Training the descriptor", steps)
    new = fit_descriptor(
        [snapshot.track(row).chroma for _, row in fitted],
        [str(work) for work, _ in fitted],
        start=old,
        steps=steps,
        seed=SEED,
        on_step=progress.advance,
    )
    progress.stage("Comparing it with the old one")
    tested = [works.rows[work][:_MOST_VERSIONS_SET_ASIDE] for work in sorted(aside)]
    others = np.setdiff1d(snapshot.id_order.rows, np.concatenate([works.rows[w] for w in aside]))
    distractors = chance.permutation(others)[:_DISTRACTORS]
    before, after = (_precision(snapshot, each, tested, distractors) for each in (old, new))
    comparison = Comparison(
        works_fitted=len(works.rows) - len(aside),
        works_set_aside=len(aside),
        old_mean_average_precision=before,
        new_mean_average_precision=after,
        kept="new" if after > before else "old",
        labels_from_dedupe=works.from_dedupe,
    )
    return new if after > before else old, comparison


def _precision(
    snapshot: Snapshot, descriptor: Descriptor, works: Sequence[I64], distractors: Array
) -> float:
    """Mean average precision of the works' versions, among each other and the distractors."""
    rows = np.concatenate([*works, distractors]).tolist()
    described = [descriptor.describe(snapshot.track(row).chroma) for row in rows]
    vectors: F32 = np.array([vector for vector, _ in described])
    hubs = np.array([hub for _, hub in described])
    work_of = np.repeat(np.arange(len(works) + 1), [*map(len, works), len(distractors)])
    precisions = []
    for query in range(len(rows) - len(distractors)):
        costs = hubs - cosines(vectors[query, None], vectors)[0].max(axis=1)
        others = np.arange(len(rows)) != query
        covers = costs[others & (work_of == work_of[query])]
        precisions.append(average_precision(cover_ranks(np.sort(costs[others]), covers)))
    return float(np.mean(precisions))
