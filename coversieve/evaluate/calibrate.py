"""Turns an experiment into the table that `max_loss` picks from."""

import numpy as np

from coversieve.arrays import I64
from coversieve.errors import CalibrationError
from coversieve.evaluate.experiment import Experiment
from coversieve.evaluate.frontier import curves, frontier
from coversieve.evaluate.metrics import loss_upper_bound
from coversieve.results import CalibratedSetting, Calibration

MIN_WORKS = 30
# A query without tempo loses nothing by `tempo`, which would flatter it for those with one.
_MOST_WITHOUT_TEMPO = 0.02


def calibrate(experiment: Experiment, queries: I64 | None = None) -> Calibration:
    """From the given queries, or all, apart from those of works that the model was fitted on."""
    scores, snapshot = experiment.scores, experiment.snapshot
    queries = np.arange(len(scores.works)) if queries is None else queries
    queries = queries[~experiment.seen[queries]]
    works = scores.works[queries]
    if (count := len(np.unique(works))) < MIN_WORKS:
        raise CalibrationError(
            f"There are too few labels to calibrate: {count} works that the model was not fitted "
            f"on have two versions in the catalog, and {MIN_WORKS} are needed. Label more, and run "
            "`coversieve evaluate --calibrate` again."
        )
    tracks = [experiment.trials[query].query.track for query in queries]
    every = [setting for curve in curves(scores, queries).values() for setting in curve]
    # A query without tempo needs a frontier of its own.
    settings = frontier([setting for setting in every if setting.rejectors().tempo is None])
    if np.mean([track.tempo is None for track in tracks]) <= _MOST_WITHOUT_TEMPO:
        settings += [setting for setting in frontier(every) if setting.rejectors().tempo]
    return Calibration(
        queries=len(queries),
        works=count,
        mean_versions=float(experiment.versions[queries].mean()),
        catalog_size=snapshot.size,
        model=snapshot.model_name,
        kinds=sorted({track.kind for track in tracks}),
        frontier=[
            CalibratedSetting(
                rejectors=setting.rejectors(),
                rule=setting.rule,
                pruning=1 - setting.candidates / snapshot.size,
                loss=setting.lost_queries / len(queries),
                loss_upper_bound=loss_upper_bound(setting.loses(scores)[queries], works),
            )
            for setting in sorted(settings, key=lambda setting: setting.candidates)
        ],
    )
